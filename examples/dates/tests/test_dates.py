import unittest
from datetime import date

from dates import parse_date


class ParseDate(unittest.TestCase):
    def test_year_first(self):
        assert parse_date(" 2024-03-09\n") == date(2024, 3, 9)

    def test_day_first(self):
        assert parse_date("9/3/2024") == date(2024, 3, 9)

    def test_no_such_day(self):
        for text in ("30/2/2024", "2024-13-01", "soon"):
            with self.assertRaises(ValueError):  # noqa: PT027
                parse_date(text)
