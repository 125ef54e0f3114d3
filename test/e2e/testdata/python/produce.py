"""Writes invoices with Confluent's serializers: produce.py BROKERS REGISTRY TOPIC VERSION

Each format gets a record with its schema's id before the data, and one with it in a header.
A version writes those of the versions before it again, and adds its own.
"""

import importlib
import json
import pathlib
import sys
import tempfile
from datetime import UTC, datetime
from decimal import Decimal

from confluent_kafka import Producer
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    confluent,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.common.protobuf import decimal_to_protobuf
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, timestamp_pb2
from grpc_tools import protoc

brokers, url, topic, version = *sys.argv[1:4], int(sys.argv[4])
registry = SchemaRegistryClient({"url": url})
NUMBER = 2**63 - 1
TOTAL = Decimal("12345678901234567890.10")
DUE = datetime(2020, 3, 1, 8, 0, 0, 123456, tzinfo=UTC)


def avro(conf):
    customer = {"type": "record", "name": "billing.Customer", "fields": [{"name": "name", "type": "string"}]}
    registry.register_schema("customer", Schema(json.dumps(customer), "AVRO"))
    fields = [
        {"name": "invoice_id", "type": "long"},
        {"name": "total_due", "type": {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2}},
        {"name": "due_at", "type": ["null", {"type": "long", "logicalType": "timestamp-micros"}]},
        {"name": "state", "type": {"type": "enum", "name": "State", "symbols": ["OPEN", "OVERDUE"]}},
        {"name": "customer", "type": "billing.Customer"},
    ]
    if version == 2:
        fields.append({"name": "channel", "type": "string", "default": ""})
    text = json.dumps({"type": "record", "name": "billing.Invoice", "fields": fields})
    serializer = AvroSerializer(registry, Schema(text, "AVRO", [SchemaReference("billing.Customer", "customer", 1)]), conf=conf)
    invoice = {"invoice_id": NUMBER, "total_due": TOTAL, "due_at": DUE, "state": "OVERDUE", "customer": {"name": "Zoë"}}
    return lambda more, context: serializer(invoice | more, context)


def compile_protobuf():
    with tempfile.TemporaryDirectory() as folder:
        for source in pathlib.Path(__file__).parent.glob("*.proto"):
            text = source.read_text()
            pathlib.Path(folder, source.name).write_text(text.replace("// The second version adds: ", "") if version == 2 else text)
        built_in = descriptor_pb2.FileDescriptorSet()
        for module in (timestamp_pb2, decimal_pb2):
            built_in.file.add().ParseFromString(module.DESCRIPTOR.serialized_pb)
        pathlib.Path(folder, "built-in").write_bytes(built_in.SerializeToString())
        if protoc.main(["protoc", f"-I{folder}", f"--descriptor_set_in={folder}/built-in", f"--python_out={folder}", "invoice.proto", "customer.proto"]):
            sys.exit("protoc failed")
        # Generated code imports Confluent's types by the path of their file.
        sys.modules.update({"confluent": confluent, "confluent.type": confluent.type})
        sys.path.insert(0, folder)
        return importlib.import_module("invoice_pb2").Events.Invoice


Invoice = compile_protobuf()


def protobuf(conf):
    serializer = ProtobufSerializer(Invoice, registry, conf)
    invoice = {"invoice_id": NUMBER, "total_due": decimal_to_protobuf(TOTAL, 2), "due_at": DUE, "state": "OVERDUE", "customer": {"name": "Zoë"}}
    return lambda more, context: serializer(Invoice(**invoice, **more), context)


def json_schema(conf):
    properties = {"invoice_id": {"type": "integer"}} | ({"channel": {"type": "string"}} if version == 2 else {})
    serializer = JSONSerializer(json.dumps({"title": "Invoice", "type": "object", "properties": properties}), registry, conf=conf)
    # Python's JSON has no exact decimal, so producers write a string.
    invoice = {"invoice_id": NUMBER, "total_due": str(TOTAL), "due_at": DUE.isoformat(), "state": "OVERDUE", "customer": {"name": "Zoë"}}
    return lambda more, context: serializer(invoice | more, context)


producer, failures = Producer({"bootstrap.servers": brokers}), []
for framing, write_id in {"prefix": prefix_schema_id_serializer, "header": header_schema_id_serializer}.items():
    conf = {"schema.id.serializer": write_id, "subject.name.strategy.type": "TOPIC"}
    write_key = AvroSerializer(registry, '"string"', conf=conf)
    for form in (avro, protobuf, json_schema):
        write_value = form(conf)
        for n in range(1, version + 1):
            headers = []
            key = write_key(f"{form.__name__}-{framing}-{n}", SerializationContext(topic, MessageField.KEY, headers))
            value = write_value({"channel": "sms"} if n == 2 else {}, SerializationContext(form.__name__, MessageField.VALUE, headers))
            producer.produce(topic, key=key, value=value, headers=headers, on_delivery=lambda error, _: error and failures.append(error))
if producer.flush(60) or failures:
    sys.exit(f"not all were written: {failures}")
