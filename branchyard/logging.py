"""One JSON object per line on standard error. Callers pass ids as `extra`, never prompts or keys."""

import json
import logging
from datetime import UTC, datetime

from branchyard.errors import Unavailable

FIELDS = ("seat_id", "group_id", "task_run_id", "sandbox_id", "state", "reason", "count")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{field: value for field in FIELDS if (value := getattr(record, field, None)) is not None},
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in ("activities", "api", "branchyard", "worker"):
        logging.getLogger(package).setLevel(logging.INFO)
    # During an outage the pool and each activity warn of every attempt; the database reports the outage once.
    logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
    logging.getLogger("temporalio.activity").addFilter(
        lambda record: not (record.exc_info and isinstance(record.exc_info[1], Unavailable))
    )
