"""A comparison's results, averaged over its seeds."""

import pyarrow as pa
import pyarrow.compute as pc

from musigain.storage.metadata import description

MEASURES = ("top_1", "top_3", "top_5", "top_10", "top_20", "ndcg_10", "spearman", "bridges_found")


def summarise(results: pa.Table) -> pa.Table:
    """Each metric's mean and standard deviation over the seeds, for rankers or for encoders."""
    keys = [key for key in ("type", "targets", "name") if key in results.column_names]
    measures = description(results).get("measures", MEASURES)
    numbers = {name: results[name].cast(pa.float64()) for name in (*measures, "seconds")}
    groups = pa.table({key: results[key] for key in keys} | numbers).group_by(
        keys, use_threads=False
    )
    spreads = [(name, "stddev", pc.VarianceOptions(ddof=1)) for name in measures]
    return groups.aggregate(
        [([], "count_all"), *((name, "mean") for name in numbers), *spreads]
    ).rename_columns({"count_all": "seeds"})
