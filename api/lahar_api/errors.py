"""The one kind of error that is shown to a user as it is."""


class UserError(Exception):
    """Something that the user can fix. The message is one line that names the cause; no traceback is shown."""
