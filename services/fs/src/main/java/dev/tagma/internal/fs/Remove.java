package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.XdrWriter;

/** REMOVE and RMDIR. */
record Remove(Place place, boolean isDirectory) implements Call {
  @Override
  public void run(Volume volume, XdrWriter out) {
    Inode directory = place.open(volume);
    Inode node = place.get(volume);
    if (place.isDots()) {
      Status.ISDIR.unless(isDirectory);
      throw (place.name().equals(Entries.SELF) ? Status.INVAL : Status.NOTEMPTY).refusal();
    }
    volume.user.requireToRemove(directory, node, isDirectory);
    Status.NOTEMPTY.when(isDirectory && !volume.entries.isEmpty(node));

    volume.entries.remove(directory, place.name());
    volume.unlink(directory, node);
    directory.markModified(volume.now());
    directory.writeBeforeAndAfter(out);
  }

  @Override
  public Reach reach(Reach reach) {
    return isDirectory ? reach.everything() : reach.family(place);
  }
}
