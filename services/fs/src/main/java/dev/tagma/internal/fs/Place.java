package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.XdrReader;
import java.util.Optional;
import java.util.stream.IntStream;

/** A name in a directory: {@code diropargs3}. A name is any bytes but "/" and NUL. */
record Place(Handle directory, Bytes name) {
  static Place read(XdrReader in) {
    return new Place(Handle.read(in), in.opaque());
  }

  /** Returns the directory, which the user may search. */
  Inode open(Volume volume) {
    Inode node = volume.inodes.open(directory);
    Status.NOTDIR.unless(node.isDirectory());
    volume.user.require(node, User.EXECUTE);
    return node;
  }

  Optional<Inode> find(Volume volume) {
    Inode node = open(volume);
    Status.NAMETOOLONG.when(name.size() > FsLimits.NAME_BYTES);
    // Section 3.2 of the RFC gives this error for a name that the server cannot have.
    Status.ACCES.when(name.isEmpty()
        || IntStream.range(0, name.size())
            .anyMatch(i -> name.byteAt(i) == '/' || name.byteAt(i) == 0));
    return volume.entries.lookUp(node, name);
  }

  Inode get(Volume volume) {
    return find(volume).orElseThrow(Status.NOENT::refusal);
  }

  /** Returns the directory, which lacks the name, and in which the user may make it. */
  Inode openToAdd(Volume volume) {
    Status.EXIST.when(find(volume).isPresent());
    Inode node = open(volume);
    volume.user.require(node, User.WRITE);
    return node;
  }

  boolean isDots() {
    return name.equals(Entries.SELF) || name.equals(Entries.PARENT);
  }
}
