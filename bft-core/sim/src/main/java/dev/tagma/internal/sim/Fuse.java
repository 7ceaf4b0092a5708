package dev.tagma.internal.sim;

/** Makes a machine fail in the middle of a chosen write to its disk or its store. */
public final class Fuse {
  /** Unwinds the code that was running when the machine failed. */
  public static final class Blown extends Error {
    Blown() {
      super("the machine failed", null, false, false);
    }
  }

  private int writesLeft = -1;

  /** Lets so many steps of writing pass, and fails at the next. */
  public void arm(int writes) {
    writesLeft = writes;
  }

  public void disarm() {
    writesLeft = -1;
  }

  void step() {
    if (writesLeft >= 0 && writesLeft-- == 0) {
      throw new Blown();
    }
  }
}
