"""Internal: telling people of trouble.

The transaction that records trouble also notes an *incident*. The gatherer folds incidents into
*alerts*, one for each queue and kind, and ends them on recovery. Each channel's sender tells it
what it has not been told. All that is stored, so runners share it and a restart loses nothing.
"""
