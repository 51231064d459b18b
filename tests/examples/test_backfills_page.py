from support.flights import Flights, needs_dbt
from support.pages import follow


@needs_dbt
def test_the_page_shows_what_its_commands_print(tmp_path):
    follow("backfills.md", Flights(tmp_path).home, repeated=["swale status flights_monthly"])
