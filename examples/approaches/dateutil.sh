# Reach for a library that the project does not have.
cat > dates.py <<'PYTHON'
from dateutil.parser import parse


def parse_date(text):
    return parse(text, dayfirst="/" in text).date()
PYTHON
python3 -S -c 'import dates' 2>/dev/null || { echo "dateutil is not one of the project's dependencies." >&2; exit 1; }
