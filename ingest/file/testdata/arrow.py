"""Writes arrow.parquet beside itself, as pandas and Hugging Face's datasets would. It needs pyarrow."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

times = [datetime(2024, 2, 1, 9, 30, 0, 250_000, UTC), None, datetime(1969, 12, 31, 23, 59, 59, 0, UTC)]
table = pa.table(
    {
        "id": [2**53 + 1, 2, 3],
        "text": ['Très "bon"', "awful", None],
        "label": [1, 0, -1],
        "tags": [["a", "b"], [], None],
        "time": pa.array(times, pa.timestamp("ns", "UTC")),
        "day": [date(2024, 2, 1), None, None],
        "price": [Decimal("-12.50"), Decimal("0.05"), None],
        "score": pa.array([0.1, float("nan"), 2.5], pa.float32()),
        "seen": [True, False, None],
        "user": [{"name": "Ann"}, {"name": None}, None],
        "blob": [b"\xff", b"x", None],
    }
)
features = {"label": {"names": ["bad", "good"], "_type": "ClassLabel"}}
table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
pq.write_table(table, Path(__file__).with_suffix(".parquet"), row_group_size=2, store_schema=True)
