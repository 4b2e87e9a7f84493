"""Mastery as the documentation defines it, in slow code that shares nothing with the kernels."""

import math


def traces(answers, rates):
    """Right and wrong traces after some (ease, score) answers."""
    rights, wrongs = [], []
    for rate in rates:
        right = wrong = 0.0
        for ease, score in answers:
            usual = 0.5 if rate == 1 else ease
            gain, loss = score * (1 - usual), (1 - score) * usual
            right += gain - rate * (gain + loss) * right
            wrong += loss - rate * (gain + loss) * wrong
        rights.append(right)
        wrongs.append(wrong)
    return rights, wrongs


def mastery(model, log, student, skill):
    """For a log in order, of known items, with one skill an answer."""
    numbers = model.parameters
    row = numbers.skill_table["skill"].to_list().index(skill) + 1
    eases = dict(numbers.item_table.select("item", "ease").rows())
    own = [a for a in log.rows(named=True) if a["student"] == student]
    everything = [(eases[str(a["item"])], a["correct"]) for a in own]
    on_skill = [pair for pair, a in zip(everything, own, strict=True) if a["skill"] == skill]
    run = wrong_run = 1e-9
    for ease, score in on_skill:
        run = score * (run + min(1, 5 - 5 * ease)) + (1 - score) * 0.6 * run
        wrong_run = (1 - score) * (wrong_run + min(1, 2 * ease)) + score * 0.6 * wrong_run

    def curve(x):
        return 4 * ((1 + x) ** 0.25 - 1)

    features = []
    for answers, rates, scale in (
        (on_skill, (1, 0.4, 0.12, 0.02), 2),
        (everything, (0.05, 0.01), 1),
    ):
        rights, wrongs = traces(answers, rates)
        features += [curve(scale * x) for x in rights] + [-curve(scale * x) for x in wrongs]
    features.append(curve(max(run - 12, 0) / 2))
    level, early, late = numbers.skills[row, :3]
    count = len(on_skill)
    logit = level + early * count / (count + 3) + late * count / (count + 20)
    logit += sum(w * x for w, x in zip(numbers.common[0, 1:14], features, strict=True))
    return min(max(1 / (1 + math.exp(-logit)), 0.005 ** (1 / run)), 1 - 0.005 ** (1 / wrong_run))
