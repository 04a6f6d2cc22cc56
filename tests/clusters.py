"""Dask clusters on this machine."""

from contextlib import contextmanager

# With Dask's defaults, an idle cluster spends a seventh of a core on watching itself.
QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}


@contextmanager
def local_client(folder, **options):
    """A client of two workers with one thread each."""
    # Dask is slow to import, and most test files never need it.
    import dask
    from dask.distributed import Client, LocalCluster

    with (
        dask.config.set(QUIET),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # None would still take the fixed port 8787.
            local_directory=str(folder),
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
