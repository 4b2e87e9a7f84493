@pytest.mark.parametrize("zone", ["", "Z", "+00:00"])
@pytest.mark.parametrize("second", [".250", ".25", ".250000"])
def test_fractions_of_any_width_mean_the_same(second, zone):
    text = pl.Series([f"2024-01-31T10:00:00{fraction}{zone}" for fraction in (".500", second)])
    assert to_clock(text).dt.microsecond().to_list() == [500_000, 250_000]
