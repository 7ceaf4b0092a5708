package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.XdrReader;
import java.util.Optional;
import java.util.stream.Stream;

/** The attributes that a call sets: {@code sattr3}. */
record NewAttributes(
    Optional<Integer> mode,
    Optional<Integer> uid,
    Optional<Integer> gid,
    Optional<Long> size,
    NewTime accessed,
    NewTime modified) {
  static final NewAttributes NONE = ofSize(Optional.empty());

  /** A time that stays, or becomes the server's, or one that the client gives. */
  record NewTime(boolean isSet, Optional<Moment> given) {
    static final NewTime KEPT = new NewTime(false, Optional.empty());

    static NewTime read(XdrReader in) {
      int how = in.upTo(2);
      return new NewTime(how != 0, how == 2 ? Optional.of(Moment.read(in)) : Optional.empty());
    }

    Moment apply(Moment old, Moment now) {
      return isSet ? given.orElse(now) : old;
    }
  }

  static NewAttributes read(XdrReader in) {
    return new NewAttributes(
        in.optional(XdrReader::int32),
        in.optional(XdrReader::int32),
        in.optional(XdrReader::int32),
        in.optional(XdrReader::unsigned64),
        NewTime.read(in),
        NewTime.read(in));
  }

  static NewAttributes ofSize(Optional<Long> size) {
    return new NewAttributes(
        Optional.empty(), Optional.empty(), Optional.empty(), size, NewTime.KEPT, NewTime.KEPT);
  }

  /** Changes a node, if the user may. */
  void change(Volume volume, Inode node) {
    if (equals(NONE)) {
      return;
    }
    User user = volume.user;
    if (size.isPresent()) {
      node.requireFile();
      user.requireToWrite(node);
    }
    requireValid();
    requireAllowed(user, node);
    size.ifPresent(bytes -> volume.blocks.resize(node, bytes));
    node.markChanged(volume.now());
    if (size.isPresent()) {
      node.modified = node.changed;
    }
    if (uid.isPresent() || gid.isPresent() || (size.isPresent() && !user.isRoot())) {
      node.dropPrivileges();
    }
    uid.ifPresent(value -> node.uid = value);
    gid.ifPresent(value -> node.gid = value);
    setModeAndTimes(user, node);
  }

  /** Gives a new node its attributes, which must be valid. Only root may give it another owner. */
  void initialise(Volume volume, Inode node) {
    if (volume.user.isRoot()) {
      uid.ifPresent(value -> node.uid = value);
    }
    gid.filter(volume.user::isIn).ifPresent(value -> node.gid = value);
    size.filter(bytes -> node.kind == Kind.FILE).ifPresent(bytes -> node.size = bytes);
    setModeAndTimes(volume.user, node);
  }

  void requireValid() {
    Status.FBIG.when(size.orElse(0L) > FsLimits.FILE_BYTES);
    Status.INVAL.unless(givenTimes().allMatch(Moment::isValid));
  }

  private void requireAllowed(User user, Inode node) {
    boolean needsOwner = mode.isPresent()
        || uid.isPresent()
        || gid.isPresent()
        || givenTimes().findAny().isPresent();
    Status.PERM.when(needsOwner && !user.owns(node));
    Status.PERM.when(uid.orElse(node.uid) != node.uid && !user.isRoot());
    Status.PERM.when(gid.filter(group -> group != node.gid && !user.isIn(group)).isPresent());
    if (accessed.isSet() || modified.isSet()) {
      user.requireToWrite(node);
    }
  }

  private void setModeAndTimes(User user, Inode node) {
    if (mode.isPresent() && node.kind != Kind.SYMLINK) {
      node.mode = mode.get() & Inode.MODE_BITS & ~(user.isIn(node.gid) ? 0 : Inode.SET_GID);
    }
    node.accessed = accessed.apply(node.accessed, node.changed);
    node.modified = modified.apply(node.modified, node.changed);
  }

  private Stream<Moment> givenTimes() {
    return Stream.concat(accessed.given().stream(), modified.given().stream());
  }
}
