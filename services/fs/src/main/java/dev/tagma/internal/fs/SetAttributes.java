package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.Optional;

/**
 * SETATTR.
 *
 * @param guard the time of its last change, if the node must still have that
 */
record SetAttributes(Handle handle, NewAttributes attributes, Optional<Moment> guard)
    implements Call {
  static SetAttributes read(XdrReader in) {
    return new SetAttributes(Handle.read(in), NewAttributes.read(in), in.optional(Moment::read));
  }

  @Override
  public void run(Volume volume, XdrWriter out) {
    Inode node = volume.inodes.open(handle);
    Status.NOT_SYNC.unless(guard.orElse(node.changed).equals(node.changed));
    attributes.change(volume, node);
    node.writeBeforeAndAfter(out);
  }

  @Override
  public Reach reach(Reach reach) {
    return reach.node(handle);
  }
}
