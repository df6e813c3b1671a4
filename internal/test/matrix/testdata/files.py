"""Writes and reads files for the matrix with pyarrow, pyorc and csv. It answers one line of JSON with another.

A cell is null or [family, content]. Text and bytes are in hexadecimal, and all times in nanoseconds.
"""

import csv
import decimal
import json
import pathlib
import sys

DAY = 86400 * 10**9
UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
decimal.getcontext().prec = 100


def files(folder):
    return [str(path) for path in pathlib.Path(folder).iterdir() if path.name[0] not in "._"]


def scalar(cell):
    family, content = cell
    if family == "text":
        return bytes.fromhex(content).decode()
    return {"binary": bytes.fromhex, "number": decimal.Decimal, "float": float, "boolean": "1".__eq__, "document": json.loads}.get(family, int)(content)


def tagged(value):
    if isinstance(value, bool):
        return ["boolean", str(int(value))]
    if isinstance(value, str):
        return ["text", value.encode().hex()]
    if isinstance(value, bytes):
        return ["binary", value.hex()]
    return ["float" if isinstance(value, float) else "number", str(value)]


def arrow_value(cell, kind):
    import pyarrow as pa

    if cell is None:
        return None
    if cell[0] == "array":
        return [arrow_value(item, kind.value_type) for item in cell[1]]
    value = scalar(cell)
    if pa.types.is_integer(kind):
        return int(value)
    if pa.types.is_date(kind):
        return value // DAY
    if hasattr(kind, "unit"):
        return value // UNITS[kind.unit]
    if pa.types.is_map(kind):
        return list(value.items())
    if kind == pa.uuid():
        return bytes.fromhex(value.replace("-", ""))
    return cell[1] if kind == pa.json_() else value


def write_parquet(folder, names, types, rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    kinds = [eval(expression, vars(pa)) for expression in types]
    columns = [pa.array([arrow_value(row[i], kind) for row in rows], kind) for i, kind in enumerate(kinds)]
    pq.write_table(pa.table(columns, names), folder + "/part", store_decimal_as_integer=True, store_schema=False)


def arrow_cell(cell):
    import pyarrow as pa

    kind = cell.type
    if not cell.is_valid:
        return None
    if pa.types.is_list(kind):
        return ["array", [arrow_cell(item) for item in cell.values]]
    if pa.types.is_map(kind) or pa.types.is_struct(kind):
        return ["document", json.dumps(dict(cell.as_py()))]
    if pa.types.is_date(kind):
        return ["date", str(cell.value * DAY)]
    if pa.types.is_time(kind):
        return ["clock", str(cell.value * UNITS[kind.unit])]
    if pa.types.is_timestamp(kind):
        return ["instant" if kind.tz else "datetime", str(cell.value * UNITS[kind.unit])]
    if kind == pa.json_():
        return ["document", cell.as_py()]
    return tagged(str(cell.as_py()) if kind == pa.uuid() else cell.as_py())


def arrow_column(column):
    if column.null_count == 0:
        return [arrow_cell(cell) for cell in column]
    return [arrow_cell(column[i]) if valid else None for i, valid in enumerate(column.is_valid().to_pylist())]


def read_parquet(folder):
    import pyarrow.parquet as pq

    rows, types = [], []
    for path in files(folder):
        file = pq.ParquetFile(path)
        table = file.read()
        columns = [arrow_column(column) for column in table.columns]
        types = [str(kind) for kind in table.schema.types]
        # INT96 is a moment in UTC. Its nanoseconds wrap around outside 1677 to 2262, so milliseconds give the rest.
        for name in [leaf.name for leaf in file.schema if leaf.physical_type == "INT96"]:
            coarse = pq.ParquetFile(path, coerce_int96_timestamp_unit="ms").read([name]).column(0)
            for cell, other in zip(columns[table.column_names.index(name)], arrow_column(coarse)):
                if cell:
                    cell[:] = "instant", str(int(other[1]) + (int(cell[1]) - int(other[1])) % 2**64)
        rows += zip(*columns)
    return {"rows": rows, "types": types}


def orc_converters():
    from pyorc import TypeKind

    def moments(family):
        class Converter:
            from_orc = staticmethod(lambda seconds, nanos, zone: (family, seconds * 10**9 + nanos))
            to_orc = staticmethod(lambda value, zone: divmod(value, 10**9))

        return Converter

    class Days:
        from_orc = staticmethod(lambda days: ("date", days * DAY))
        to_orc = staticmethod(lambda value: value // DAY)

    class Decimals:
        from_orc = staticmethod(decimal.Decimal)
        to_orc = staticmethod(lambda precision, scale, value: int(value.scaleb(scale)))

    return {TypeKind.TIMESTAMP: moments("datetime"), TypeKind.TIMESTAMP_INSTANT: moments("instant"), TypeKind.DATE: Days, TypeKind.DECIMAL: Decimals}


def orc_value(cell, kind):
    if cell is None:
        return None
    if cell[0] == "array":
        return [orc_value(item, kind) for item in cell[1]]
    return int(cell[1]) if cell[0] == "number" and "decimal" not in kind else scalar(cell)


def write_orc(folder, names, types, rows):
    import pyorc

    schema = "struct<%s>" % ",".join(f"{name}:{kind}" for name, kind in zip(names, types))
    with open(folder + "/part", "wb") as out, pyorc.Writer(out, schema, converters=orc_converters(), struct_repr=pyorc.StructRepr.DICT) as writer:
        writer.writerows({name: orc_value(cell, kind) for name, kind, cell in zip(names, types, row)} for row in rows)


def orc_cell(value):
    if value is None:
        return None
    if isinstance(value, list):
        return ["array", [orc_cell(item) for item in value]]
    if isinstance(value, dict):
        return ["document", json.dumps(value)]
    return [value[0], str(value[1])] if isinstance(value, tuple) else tagged(value)


def read_orc(folder):
    import pyorc

    rows, types = [], []
    for path in files(folder):
        with open(path, "rb") as source:
            reader = pyorc.Reader(source, converters=orc_converters(), struct_repr=pyorc.StructRepr.DICT)
            names = sorted(reader.schema.fields, key=lambda name: reader.schema.fields[name].column_id)
            types = [str(reader.schema.fields[name]) for name in names]
            rows += [[orc_cell(row[name]) for name in names] for row in reader]
    for row in rows:  # pyorc has one converter for both timestamps
        for cell, kind in zip(row, types):
            if cell and kind == "timestamp with local time zone":
                cell[0] = "instant"
    return {"rows": rows, "types": types}


def dialect(quoted):
    return {} if quoted else dict(delimiter="\x01", quoting=csv.QUOTE_NONE, quotechar=None, lineterminator="\n")


def write_text(folder, rows, encoding, quoted, null):
    with open(folder + "/part", "w", encoding=encoding, newline="") as out:
        csv.writer(out, **dialect(quoted)).writerows([null if cell is None else scalar(cell) for cell in row] for row in rows)


def read_text(folder, encoding, quoted, null):
    rows = []
    for path in files(folder):
        with open(path, encoding=encoding, newline="") as source:
            rows += [[None if cell == null else tagged(cell) for cell in row] for row in csv.reader(source, strict=True, **dialect(quoted))]
    return {"rows": rows}


for line in sys.stdin:
    request = json.loads(line)
    try:
        reply = globals()[request.pop("call")](**request) or {}
    except Exception as error:
        reply = {"error": repr(error)}
    print(json.dumps(reply), flush=True)
