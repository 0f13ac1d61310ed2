"""The same job on other tools, written as a competent user of each would."""
