"""Stores a long history quickly, by copying one real group."""

from uuid import uuid4

# Random text, so that Postgres cannot compress the full-size results away.
FULL_SIZE = "base64 -w0 /dev/urandom | head -c 262144 > out; base64 /dev/urandom | head -c 16384"


def fill(stack, seat, groups, *, full_size=50):
    """Gives the ids of `full_size` groups with the largest results allowed, spread among `groups` in all.

    The others have small results: a million full ones would take 270 GB.
    """
    small = seat.run(*["echo done"] * 4, until="cleaned")
    large = seat.run(*[FULL_SIZE] * 4, artifact_paths=["out"], until="cleaned")
    _copy(stack, small, groups - full_size - 2, seconds=groups)
    ids = _copy(stack, large, full_size, seconds=groups)
    stack.sql("VACUUM ANALYZE")
    stack.sql("CHECKPOINT")
    return ids


def _copy(stack, group, count, seconds):
    """Copies of `group`, spread over the past `seconds`."""
    scratch = f"copies_{uuid4().hex}"
    stack.sql(
        f"CREATE UNLOGGED TABLE {scratch} AS SELECT gen_random_uuid() AS new_id, number,"
        f" now() - number * {seconds / max(count, 1)} * interval '1 second' AS at"
        f" FROM generate_series(1, {count}) number ORDER BY number DESC"
    )
    new_task = "md5(new_id::text || position)::uuid"
    of_group = f"start_id = '{group['id']}'"
    times = dict.fromkeys(("created_at", "started_at", "finished_at", "cleaned_at"), "at")
    for table, joined, condition, changes in [
        ("starts", "", f"id = '{group['id']}'", {"id": "new_id"}),
        ("task_runs", "", of_group, {"id": new_task, "start_id": "new_id", **times}),
        ("task_results", "JOIN task_runs ON id = task_run_id", of_group, {"task_run_id": new_task}),
        (
            "branch_groups",
            "",
            f"id = '{group['id']}'",
            {"id": "new_id", "created_at": "at", "handoff_preview": "'Stored group ' || number"},
        ),
        (
            "group_words",
            "",
            f"id = '{group['id']}'",
            {"id": "new_id", "created_at": "at", "words": "words || ('stored group ' || number)::tsvector"},
        ),
    ]:
        columns = [
            row["attname"]
            for row in stack.sql(
                "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 AND attgenerated = ''"
                " AND NOT attisdropped",
                table,
            )
        ]
        values = ", ".join(changes.get(column, f"{table}.{column}") for column in columns)
        # The copies' references hold by construction, and checking them would take most of the time.
        stack.sql(
            f"SET session_replication_role = replica; INSERT INTO {table} ({', '.join(columns)})"
            f" SELECT {values} FROM {scratch}, {table} {joined} WHERE {condition}"
        )
    ids = [str(row["new_id"]) for row in stack.sql(f"SELECT new_id FROM {scratch}")]
    stack.sql(f"DROP TABLE {scratch}")
    return ids
