"""The manual says what the code does."""

from tests.docs import reasons


def test_the_table_of_reasons_is_up_to_date():
    assert reasons.PAGE.read_text() == reasons.updated_page(), "run python -m tests.docs.reasons"
