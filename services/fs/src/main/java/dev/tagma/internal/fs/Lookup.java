package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.XdrWriter;

/** LOOKUP. */
record Lookup(Place place) implements Call {
  @Override
  public void run(Volume volume, XdrWriter out) {
    Inode node = place.get(volume);
    node.writeAfter(out.opaque(Handle.of(node).bytes()));
    place.open(volume).writeAfter(out);
  }
}
