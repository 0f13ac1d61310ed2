"""Temporal as an operator sees it, through the calls that its UI makes."""

import asyncio

from temporalio.client import Client


class Operator:
    def __init__(self, services):
        self.address = services.temporal.address

    def ask(self, question):
        """Run `question(client)`."""

        async def connected():
            return await question(await Client.connect(self.address))

        return asyncio.run(connected())

    def on(self, workflow_id, method, *arguments):
        return self.ask(lambda client: getattr(client.get_workflow_handle(workflow_id), method)(*arguments))

    def status(self, workflow_id):
        return self.on(workflow_id, "describe").status.name

    def find(self, query):
        async def listed(client):
            return [execution async for execution in client.list_workflows(query)]

        return self.ask(listed)
