"""Seeded tables with awkward values, and random queries whose answers no plan can change.

PostgreSQL's own plans may differ in five ways, and the queries leave room for only the last:

- The order of rows and of ties: whatever depends on an order has a total one.
- Which of two equal values, such as 1.0 and 1.00, stands for both: it is put in canonical form.
- The rounding of float sums: they add small integers, or are rounded.
- Errors of the native plan: such a query is drawn again.
- Whether a row that raises an error is reached: such an error is told apart from a difference.

Each query runs under random settings of the planner. If its answer is not the one under default
settings, it is excused only if the native plan under those settings gives exactly the same.
"""
