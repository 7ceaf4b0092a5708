package dev.tagma.internal.fs.store;

/**
 * The status codes that the file system returns: a subset of {@code nfsstat3} in RFC 1813. The
 * MOUNT protocol's {@code mountstat3} uses the same numbers.
 */
public enum NfsStatus {
  OK(0),
  PERM(1),
  NOENT(2),
  IO(5),
  ACCES(13),
  EXIST(17),
  NOTDIR(20),
  ISDIR(21),
  INVAL(22),
  FBIG(27),
  ROFS(30),
  MLINK(31),
  NAMETOOLONG(63),
  NOTEMPTY(66),
  STALE(70),
  BADHANDLE(10001),
  NOT_SYNC(10002),
  TOOSMALL(10005),
  SERVERFAULT(10006),
  BADTYPE(10007);

  private final int code;

  NfsStatus(int code) {
    this.code = code;
  }

  public int code() {
    return code;
  }

  /** Fails the current call with this status if the condition is true. */
  public void throwIf(boolean condition) {
    if (condition) {
      throw exception();
    }
  }

  public void throwUnless(boolean condition) {
    throwIf(!condition);
  }

  public NfsStatusException exception() {
    return new NfsStatusException(this);
  }
}
