package dev.tagma.internal.nfs.testing;

/**
 * Encodes {@code sattr3} values of RFC 1813, which hold the attributes that a call sets on a file.
 */
public final class Sattr {
  private Sattr() {}

  public static Xdr mode(int mode) {
    return new Xdr().ints(1, mode, 0, 0, 0, 0, 0);
  }

  public static Xdr owner(int uid, int gid) {
    return new Xdr().ints(0, 1, uid, 1, gid, 0, 0, 0);
  }

  public static Xdr size(long size) {
    return new Xdr().ints(0, 0, 0, 1).hyper(size).ints(0, 0);
  }

  public static Xdr modeAndSize(int mode, long size) {
    return new Xdr().ints(1, mode, 0, 0, 1).hyper(size).ints(0, 0);
  }

  public static Xdr times(int seconds, int nanos) {
    return new Xdr().ints(0, 0, 0, 0, 2, seconds, nanos, 2, seconds, nanos);
  }

  public static Xdr timesNow() {
    return new Xdr().ints(0, 0, 0, 0, 1, 1);
  }
}
