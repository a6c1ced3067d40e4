"""The explorer.

`explorer` holds the scene, and on each change asks the views for a `frame`, which `surfaces` show.
The views' jobs run in the `lab`. `commands` lists what keys do: `edits` to the scene, or `asking`
through `dialogs`.
"""
