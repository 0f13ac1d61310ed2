"""DBOS: a parent workflow and four children, called in its own process, with no HTTP in between."""

from contextlib import contextmanager

from dbos import DBOS
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import URL

from benchmarks.baselines import bare

STEPS = {"script": DBOS.step(name="script")(bare.run_script), "agent": DBOS.step(name="agent")(bare.run_agent)}


@DBOS.workflow()
def alternative(kind, work):
    return STEPS[kind](work)


@DBOS.workflow()
def fan_out(kind, works):
    children = [DBOS.start_workflow(alternative, kind, work) for work in works]
    return [child.get_result() for child in children]


@contextmanager
def running(services):
    parts = conninfo_to_dict(services.new_database())
    url = URL.create("postgresql", parts["user"], database=parts["dbname"], query={"host": parts["host"]})
    DBOS(config={"name": "baseline", "system_database_url": url.render_as_string(), "log_level": "ERROR"})
    DBOS.launch()
    try:
        yield fan_out
    finally:
        DBOS.destroy()
