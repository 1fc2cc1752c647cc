"""Writing a store from Parquet a bucket at a time, so that no process holds all ids or edges.

The work is a series of stages, which `build` lists. A stage is a number of tasks, each a function
of its own number and of the files of earlier stages. So tasks may run anywhere, in any order and
more than once. The driver sees only their counts and samples.

- `scratch` runs stages and passes rows between them. `columns` has arrays that lie in its files.
- `tables`, `node_rows`, `edge_rows`, `ids` and `numbering` read the source and number its nodes.
- `lists` sorts the edges into buckets. `coarsening`, `coarsest` and `refinement` cut the graph.
- `draws`, `node_splits`, `edge_splits`, `times`, `members` and `non_edges` make the examples.
- `features`, `node_pieces` and `edge_pieces` make pieces of the store's files, which `pieces` joins.
"""
