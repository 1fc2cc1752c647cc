"""Writing a store from Parquet a bucket at a time, so that no process holds all ids or edges.

The work is a series of stages, which `build` lists. A stage is a number of tasks, each a function
of its own number and of the files of earlier stages. So tasks may run anywhere, in any order and
more than once. The driver sees only their counts and samples.

A *chunk* is the rows of a source's table that one task holds. A *bucket* is one task's share of the
ids, by their hashes, or of the neighbour lists, whose items are *entries*. A *piece* is what one
task adds to a longer array or file.

- `scratch` runs stages and passes rows between them. `columns` has arrays that lie in its files.
- `tables`, `reading`, `node_rows` and `edge_rows` read the source. `numbering` numbers its nodes.
- `entries` sorts the edges into the buckets of `lists`, and `assignment` cuts the graph.
- `draws`, `node_splits`, `edge_splits`, `times`, `members` and `non_edges` make the examples.
- `features`, `node_pieces` and `edge_pieces` make pieces of the store, which `pieces` joins.
"""
