import pytest

from driftband.cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys, folder):
    def run(command, status=0):
        try:
            main(command.split())
            ended = 0
        except SystemExit as exit:
            ended = exit.code
        printed = "".join(capsys.readouterr())
        assert ended == status, printed
        return printed

    return run
