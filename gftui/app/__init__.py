"""The explorer.

`controller` holds the state. `commands` lists what keys do to it: `edits`, or `asking` through `dialogs`.
On each change `explorer` asks the views for their `content`, which `main_screen` shows in its `panels`
and other `widgets`.
"""
