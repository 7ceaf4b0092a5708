package dev.tagma.internal.fs;

/** The values of {@code nfsstat3} that are used. MOUNT's have the same numbers. */
public enum Status {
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

  Status(int code) {
    this.code = code;
  }

  public int code() {
    return code;
  }

  /** Ends the call with this status if the condition holds. */
  void when(boolean condition) {
    if (condition) {
      throw refusal();
    }
  }

  void unless(boolean condition) {
    when(!condition);
  }

  Refusal refusal() {
    return new Refusal(this);
  }
}
