"""Writes the signatures of ONNX Runtime's own operators, as the installed release declares them.

Usage, with the Python of `jostle setup onnxruntime`:
    python tools/onnxruntime_schemas.py > src/graph/onnxruntime_schemas.json
    python tools/onnxruntime_schemas.py OPERATOR    prints its documentation instead
"""

import json
import sys
from typing import Any

import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as state


def default_of(attribute: Any) -> Any:
    proto = onnx.AttributeProto.FromString(attribute._default_value)
    value = onnx.helper.get_attribute_value(proto) if proto.type else None
    return value.decode() if isinstance(value, bytes) else value


def formal_of(formal: Any) -> dict[str, Any]:
    option = formal.option.name.lower()
    return {"name": formal.name, "type": formal.typeStr, "option": option}


def signature_of(schema: Any) -> dict[str, Any]:
    return {
        "inputs": [formal_of(each) for each in schema.inputs],
        "outputs": [formal_of(each) for each in schema.outputs],
        "types": {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints},
        "attributes": {name: default_of(each) for name, each in sorted(schema.attributes.items())},
    }


def own_schemas() -> dict[str, Any]:
    """Those that have a kernel for the CPU, by Jostle's names for them."""
    kernels = {(each.domain, each.op_name) for each in state.get_all_opkernel_def() if "CPU" in each.provider}
    return {
        f"{schema.domain or 'onnxruntime'}.{schema.name}": schema
        for schema in state.get_all_operator_schema()
        if schema.domain in {"", "com.microsoft"}
        and "contrib_ops" in schema.file
        and (schema.domain, schema.name) in kernels
        and not schema.deprecated
    }


def print_documentation(schema: Any) -> None:
    print(schema.doc or "")
    for formal in [*schema.inputs, *schema.outputs]:
        print(f"{formal.name} ({formal.typeStr}, {formal.option.name}): {formal.description}")
    for name, attribute in schema.attributes.items():
        print(f"attribute {name} = {default_of(attribute)}: {attribute.description}")
    print(signature_of(schema)["types"])


if __name__ == "__main__":
    schemas = own_schemas()
    if len(sys.argv) > 1:
        print_documentation(schemas[sys.argv[1]])
    else:
        lines = (f'"{name}": {json.dumps(signature_of(schemas[name]))}' for name in sorted(schemas))
        print("{", ",\n".join(lines), "}", sep="\n")
