"""From calls to a graph, to a plan, to events, to a report."""
