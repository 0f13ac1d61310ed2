# Hand the work to the standard library.
sed -i -e 's/import date$/import datetime/' -e '/year, month, day =/,$d' dates.py
cat >> dates.py <<'PYTHON'
    layout = "%d/%m/%Y" if "/" in text else "%Y-%m-%d"
    return datetime.strptime(text.strip(), layout).date()
PYTHON
echo "Rewrote the parser around strptime."
