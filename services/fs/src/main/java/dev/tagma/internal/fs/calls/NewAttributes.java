package dev.tagma.internal.fs.calls;

import dev.tagma.internal.fs.store.FsContext;
import dev.tagma.internal.fs.store.FsLimits;
import dev.tagma.internal.fs.store.Inode;
import dev.tagma.internal.fs.store.InodeKind;
import dev.tagma.internal.fs.store.NfsStatus;
import dev.tagma.internal.fs.store.NfsTime;
import dev.tagma.internal.fs.store.UnixUser;
import dev.tagma.internal.xdr.XdrReader;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The attributes that a call sets on a file: {@code sattr3} in RFC 1813. An empty value leaves that
 * attribute unchanged.
 */
record NewAttributes(
    Optional<Integer> mode,
    Optional<Integer> uid,
    Optional<Integer> gid,
    Optional<Long> size,
    NewTime atime,
    NewTime mtime) {
  static final NewAttributes NONE = ofSize(Optional.empty());

  /**
   * How a call sets a file's atime or mtime: not at all, to the server's time, or to a time that
   * the client gives.
   *
   * @param isSet whether the time is set at all
   * @param clientTime the client's time, or empty for the server's time
   */
  record NewTime(boolean isSet, Optional<NfsTime> clientTime) {
    static final NewTime UNCHANGED = new NewTime(false, Optional.empty());

    static NewTime read(XdrReader in) {
      int how = in.unsignedUpTo(2);
      return new NewTime(how != 0, how == 2 ? Optional.of(NfsTime.read(in)) : Optional.empty());
    }

    NfsTime apply(NfsTime old, NfsTime now) {
      return isSet ? clientTime.orElse(now) : old;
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
        Optional.empty(),
        Optional.empty(),
        Optional.empty(),
        size,
        NewTime.UNCHANGED,
        NewTime.UNCHANGED);
  }

  /**
   * Sets these attributes on an existing file. The call fails before anything has changed if they
   * are invalid, or if the user may not set them.
   */
  void applyTo(FsContext fs, Inode inode) {
    if (equals(NONE)) {
      return;
    }
    UnixUser user = fs.user;
    if (size.isPresent()) {
      inode.requireRegularFile();
      user.requireWriteAccess(inode);
    }
    requireValid();
    requireAllowed(user, inode);
    size.ifPresent(bytes -> fs.blocks.resize(inode, bytes));
    inode.markChanged(fs.now());
    if (size.isPresent()) {
      inode.mtime = inode.ctime;
    }
    if (uid.isPresent() || gid.isPresent() || (size.isPresent() && !user.isRoot())) {
      inode.clearSetIdBits();
    }
    uid.ifPresent(value -> inode.uid = value);
    gid.ifPresent(value -> inode.gid = value);
    setModeAndTimes(user, inode);
  }

  /**
   * Sets these attributes on a newly created file. They must have passed {@link #requireValid}. A
   * requested owner is ignored unless the user is root, and a requested group is ignored unless the
   * user is root or a member of it.
   */
  void initialise(FsContext fs, Inode inode) {
    if (fs.user.isRoot()) {
      uid.ifPresent(value -> inode.uid = value);
    }
    gid.filter(fs.user::isMemberOrRoot).ifPresent(value -> inode.gid = value);
    size.filter(bytes -> inode.kind == InodeKind.FILE).ifPresent(bytes -> inode.size = bytes);
    setModeAndTimes(fs.user, inode);
  }

  void requireValid() {
    NfsStatus.FBIG.throwIf(size.orElse(0L) > FsLimits.MAX_FILE_BYTES);
    NfsStatus.INVAL.throwUnless(clientTimes().allMatch(NfsTime::isValid));
  }

  /**
   * Fails the call unless the user may set these attributes. Only the owner or root may set the
   * mode, the owner, the group or an explicit time. Only root may give the file to another user, or
   * to a group that the caller is not in. Setting a time to the server's time also works with write
   * permission.
   */
  private void requireAllowed(UnixUser user, Inode inode) {
    boolean needsOwner = mode.isPresent()
        || uid.isPresent()
        || gid.isPresent()
        || clientTimes().findAny().isPresent();
    NfsStatus.PERM.throwIf(needsOwner && !user.isOwnerOrRoot(inode));
    NfsStatus.PERM.throwIf(uid.orElse(inode.uid) != inode.uid && !user.isRoot());
    NfsStatus.PERM.throwIf(
        gid.filter(group -> group != inode.gid && !user.isMemberOrRoot(group)).isPresent());
    if (atime.isSet() || mtime.isSet()) {
      user.requireWriteAccess(inode);
    }
  }

  private void setModeAndTimes(UnixUser user, Inode inode) {
    if (mode.isPresent() && inode.kind != InodeKind.SYMLINK) {
      inode.mode =
          mode.get() & Inode.MODE_BITS & ~(user.isMemberOrRoot(inode.gid) ? 0 : Inode.SET_GID);
    }
    inode.atime = atime.apply(inode.atime, inode.ctime);
    inode.mtime = mtime.apply(inode.mtime, inode.ctime);
  }

  private Stream<NfsTime> clientTimes() {
    return Stream.concat(atime.clientTime().stream(), mtime.clientTime().stream());
  }
}
