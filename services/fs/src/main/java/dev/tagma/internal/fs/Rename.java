package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.XdrWriter;
import java.util.Optional;

/** RENAME. */
record Rename(Place from, Place to) implements Call {
  @Override
  public void run(Volume volume, XdrWriter out) {
    Inode source = from.open(volume);
    Inode destination = to.open(volume);
    Status.INVAL.when(from.isDots() || to.isDots());
    Inode node = from.get(volume);
    Optional<Inode> replaced = to.find(volume);
    // Two names of one file both stay, as POSIX has it.
    if (replaced.filter(other -> other.id.equals(node.id)).isEmpty()) {
      check(volume, source, destination, node, replaced);
      volume.entries.remove(source, from.name());
      volume.entries.put(destination, to.name(), node);
      replaced.ifPresent(other -> volume.unlink(destination, other));
      if (node.isDirectory()) {
        source.links--;
        destination.links++;
        node.parent = destination.id;
      }
      node.markChanged(volume.now());
      source.markModified(volume.now());
      destination.markModified(volume.now());
    }
    source.writeBeforeAndAfter(out);
    destination.writeBeforeAndAfter(out);
  }

  @Override
  public Reach reach(Reach reach) {
    return reach.family(from).family(to);
  }

  private static void check(
      Volume volume, Inode source, Inode destination, Inode node, Optional<Inode> replaced) {
    boolean moves = !source.id.equals(destination.id);
    Status.INVAL.when(moves && holds(volume, node, destination));
    Status.NOTEMPTY.when(
        moves && replaced.filter(other -> holds(volume, other, source)).isPresent());
    User user = volume.user;
    user.requireToRemove(source, node, node.isDirectory());
    user.require(destination, User.WRITE);
    replaced.ifPresent(other -> user.requireToRemove(destination, other, node.isDirectory()));
    if (node.isDirectory()) {
      // Its ".." changes.
      Status.ACCES.when(moves && !user.may(node, User.WRITE));
      Status.NOTEMPTY.unless(replaced.map(volume.entries::isEmpty).orElse(true));
    }
  }

  /** Returns whether a directory is a node, or lies below it. */
  private static boolean holds(Volume volume, Inode node, Inode directory) {
    if (!node.isDirectory()) {
      return false;
    }
    NodeId above = directory.id;
    for (int depth = 0; !above.equals(node.id) && !above.equals(NodeId.ROOT); depth++) {
      Status.NAMETOOLONG.when(depth == FsLimits.RENAME_DEPTH);
      above = volume.inodes.get(above).parent;
    }
    return above.equals(node.id);
  }
}
