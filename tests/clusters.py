"""A real Dask cluster of separate processes, on the loopback interface."""

import logging

from distributed import LocalCluster


def local_cluster(workers=2, **options):
    """Use it in a `with`; its `scheduler_address` is what --scheduler takes."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
        **options,
    )
