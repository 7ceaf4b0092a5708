package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.XdrWriter;

/** LINK. */
record Link(Handle handle, Place place) implements Call {
  @Override
  public void run(Volume volume, XdrWriter out) {
    Inode node = volume.inodes.open(handle);
    Inode directory = place.openToAdd(volume);
    Status.PERM.when(node.isDirectory());
    Status.MLINK.when(node.links >= FsLimits.HARD_LINKS);

    volume.entries.put(directory, place.name(), node);
    node.links++;
    node.markChanged(volume.now());
    directory.markModified(volume.now());
    node.writeAfter(out);
    directory.writeBeforeAndAfter(out);
  }

  @Override
  public Reach reach(Reach reach) {
    return reach.node(handle).entries(place);
  }
}
