package dev.tagma.internal.fs;

import dev.tagma.Bytes;
import dev.tagma.internal.xdr.Span;
import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.util.stream.IntStream;

/**
 * MKDIR, SYMLINK and MKNOD, and CREATE where its name is new.
 *
 * @param target where a symbolic link leads
 */
record Make(Place place, Kind kind, NewAttributes attributes, Bytes target, long device)
    implements Call {
  static Make of(Place place, Kind kind, NewAttributes attributes) {
    return new Make(place, kind, attributes, Bytes.EMPTY, 0);
  }

  static Make readDirectory(XdrReader in) {
    return of(Place.read(in), Kind.DIRECTORY, NewAttributes.read(in));
  }

  static Make readSymlink(XdrReader in) {
    return new Make(Place.read(in), Kind.SYMLINK, NewAttributes.read(in), in.opaque(), 0);
  }

  static Call readSpecial(XdrReader in) {
    Place place = Place.read(in);
    Kind kind = Kind.withCode(in.int32()).orElse(Kind.FILE);
    if (kind.isDevice() || kind == Kind.SOCKET || kind == Kind.FIFO) {
      return new Make(
          place, kind, NewAttributes.read(in), Bytes.EMPTY, kind.isDevice() ? in.int64() : 0);
    }
    return (volume, out) -> {
      throw Status.BADTYPE.refusal();
    };
  }

  @Override
  public void run(Volume volume, XdrWriter out) {
    writeResult(volume, make(volume), out);
  }

  @Override
  public Reach reach(Reach reach) {
    return kind == Kind.DIRECTORY ? reach.entries(place).newDirectory() : reach.family(place);
  }

  Inode make(Volume volume) {
    if (kind == Kind.SYMLINK) {
      Status.NAMETOOLONG.when(target.size() > FsLimits.LINK_TARGET_BYTES);
      Status.INVAL.when(target.isEmpty()
          || IntStream.range(0, target.size()).anyMatch(i -> target.byteAt(i) == 0));
    }
    Inode directory = place.openToAdd(volume);
    Status.PERM.when(kind.isDevice() && !volume.user.isRoot());
    attributes.requireValid();

    Inode node = volume.inodes.create(
        kind == Kind.DIRECTORY ? volume.call.newGroup() : directory.id.group(), kind);
    node.links++;
    node.device = device;
    node.uid = volume.user.uid();
    node.gid = directory.has(Inode.SET_GID) ? directory.gid : volume.user.gid();
    node.mode = kind == Kind.SYMLINK ? 0777 : kind == Kind.DIRECTORY ? 0700 : 0600;
    node.markModified(volume.now());
    node.accessed = node.modified;
    attributes.initialise(volume, node);
    if (kind == Kind.DIRECTORY) {
      node.mode = (node.mode & ~(Inode.SET_UID | Inode.SET_GID)) | (directory.mode & Inode.SET_GID);
      node.parent = directory.id;
      directory.links++;
    } else if (kind == Kind.SYMLINK) {
      volume.blocks.write(node, 0, Span.of(target));
    }
    volume.entries.put(directory, place.name(), node);
    directory.markModified(volume.now());
    return node;
  }

  void writeResult(Volume volume, Inode node, XdrWriter out) {
    node.writeAfter(out.bool(true).opaque(Handle.of(node).bytes()));
    volume.inodes.open(place.directory()).writeBeforeAndAfter(out);
  }
}
