package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;

/**
 * A file handle as a client gave it. A valid one is a version, a node and that node's generation.
 */
record Handle(Bytes bytes) {
  static final int BYTES = 20;

  private static final int VERSION = 1;
  private static final int RFC_LIMIT = 64;

  static Handle read(XdrReader in) {
    return new Handle(in.opaque(RFC_LIMIT));
  }

  static Handle of(Inode node) {
    return new Handle(new XdrWriter()
        .int32(VERSION)
        .int64(node.id.number())
        .int64(node.generation)
        .toBytes());
  }

  NodeId id() {
    XdrReader in = new XdrReader(bytes);
    Status.BADHANDLE.unless(bytes.size() == BYTES && in.int32() == VERSION);
    return new NodeId(in.int64());
  }
}
