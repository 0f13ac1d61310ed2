"""The process that hosts the workflows, the activities, the dispatcher and the sweeper."""
