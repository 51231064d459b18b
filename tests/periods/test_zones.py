import pytest

from swale.errors import UserError
from swale.periods.zones import utc_text, zone


@pytest.mark.parametrize("name", ["UTC", "Europe/Paris", "America/Argentina/Ushuaia", "Etc/GMT+5"])
def test_a_zone_is_found_by_its_name(name):
    assert zone(name).key == name


@pytest.mark.parametrize(
    "name",
    [
        *["", "Local", "localtime", "Unknown", "Europe", "Europe/", "Europe/Paris\n", "+02:00", "UTC\0"],
        *["../UTC", "Europe/../UTC", "/etc/localtime", "right/UTC", "posixrules", "zone.tab", "SECURITY"],
        pytest.param("A" * 100_000, id="endless"),
    ],
)
def test_what_is_no_iana_name_is_refused(name):
    with pytest.raises(UserError, match="is not a time zone"):
        zone(name)


@pytest.mark.parametrize(
    ("typed", "meant"), [("Europe/Pariss", "Europe/Paris"), ("new york", "America/New_York"), ("utc", "UTC")]
)
def test_a_near_miss_gets_a_suggestion(typed, meant):
    with pytest.raises(UserError, match=f"did you mean `{meant}`"):
        zone(typed)


def test_an_instant_is_shown_in_utc_to_the_second():
    assert utc_text(1_789_652_899.9) == "2026-09-17T13:48:19Z"
