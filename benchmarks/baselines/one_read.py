"""`python -m benchmarks.baselines.one_read PORT URL`: a FastAPI route that does one indexed read."""

import sys
from contextlib import asynccontextmanager
from uuid import UUID

import uvicorn
from fastapi import FastAPI
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool


@asynccontextmanager
async def lifespan(app):
    async with AsyncConnectionPool(sys.argv[2], kwargs={"autocommit": True, "row_factory": dict_row}) as app.state.pool:
        yield


app = FastAPI(lifespan=lifespan)


@app.get("/groups/{id}")
async def read(id: UUID):
    async with app.state.pool.connection() as connection:
        return await (await connection.execute("SELECT * FROM branch_groups WHERE id = %s", [id])).fetchone()


uvicorn.run(app, port=int(sys.argv[1]), log_level="error", timeout_keep_alive=600)
