# Placeholder for the task hello.
