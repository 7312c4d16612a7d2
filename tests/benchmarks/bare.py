"""The peer: a footer and a table of 200 rows, four cells of which change every 2 s."""

from textual.app import App
from textual.widgets import DataTable, Footer


class Bare(App):
    BINDINGS = [("q", "quit", "Quit")]
    ticks = 0

    def compose(self):
        yield DataTable()
        yield Footer()

    def on_mount(self):
        table = self.query_one(DataTable)
        table.add_columns("PROJECT", "STATE", "OWNER", "HOST", "WAITING", "RUNNING", "DONE", "WORKERS")
        table.add_rows((f"run-{row:05}", "busy", "user1", "login.example.edu", row, 40, 900, 10) for row in range(200))
        self.set_interval(2, self.tick)

    def tick(self):
        self.ticks += 1
        for row in range(4):
            self.query_one(DataTable).update_cell_at((row, 4), self.ticks)


if __name__ == "__main__":
    Bare().run()
