package dev.tagma.internal.protocol;

/** Lets a protocol say which slots may be executed, and at which commit level. */
public interface ProtocolExecution {
  /**
   * Returns the last slot that has been executed. On a witness, it is the last slot that the
   * execution stage has passed without running the service.
   */
  long executed();

  /**
   * Says how far the history may be executed, and at which commit level each slot's replies are
   * sent. This takes effect once everything logged so far is on disk. Even {@code committed} waits
   * for the disk, because this replica's own vote may be part of the quorum. When the view ends,
   * only {@code committed} stays in effect.
   *
   * <p>This is the speculation of section 4.3.2 of Kotla's dissertation xBFT (2008), and the
   * tentative execution of section 6.1 of the PBFT paper (Castro and Liskov, 2002), except that
   * earlier slots need only have prepared.
   *
   * @param view the view that the protocol is in, which must be active
   * @param committed the last slot that is final, or 0
   * @param localCommit the last slot that a commit certificate of the view covers, or 0
   * @param speculative the last slot that may be executed before it is final
   */
  void executeOnceDurable(long view, long committed, long localCommit, long speculative);

  /**
   * Declares the history final up to and including a slot, without waiting for the records that are
   * not on disk yet. That is safe only if none of them holds a vote that was counted, as when a
   * vote counts only once the trusted counter has certified it. A slot's own batch is still on disk
   * before the slot is executed.
   */
  void commitNow(long slot);
}
