package dev.tagma;

/**
 * The code that Tagma replicates. Every replica runs the same commands in the same order, and Tagma
 * stores the state that they write.
 *
 * <p><b>A service must be deterministic.</b> Its results, writes and exceptions may depend only on
 * its arguments. It must not keep state in fields, read a clock, a file or the network, make its
 * own random numbers, or depend on identity hash codes or the default locale. Use
 * {@link State#time()} and {@link Transaction#random()} instead. The iteration order of
 * {@code Set.of} and {@code Map.of} differs between JVMs, so neither a result nor the length of a
 * loop may depend on that order.
 *
 * <p>A command may be run again when a replica restarts, so it must have no effect outside its
 * transaction. Calls may come from any thread, and a query may run at the same time as a command.
 *
 * <p>If the service throws an exception, the call's writes are discarded, and the call fails with
 * the same error on every replica. The client sees the exception's class. It also sees the message,
 * unless the JVM or the JDK wrote it, since their messages can differ between replicas. A call that
 * exceeds its budget of steps, depth, allocation or reads fails in the same way, and the service
 * cannot catch that failure. A call that exceeds the time limit, or ends in an error of the JVM
 * such as {@link OutOfMemoryError}, fails once all replicas have agreed to abort it.
 *
 * <p>A command, a query and a result may each have up to 4 MiB. A service class that is named in a
 * cluster's configuration must be public, with a public constructor that takes no arguments.
 */
public interface Service {
  /**
   * Runs a command. Its writes take effect together when it returns.
   *
   * @param command what the client submitted, which may be any bytes
   * @param tx the state, valid only until this call returns
   * @return the result for the client
   */
  Bytes execute(Bytes command, Transaction tx);

  /**
   * Answers a query, without changing anything.
   *
   * @param query what the client asked, which may be any bytes
   * @param state the state, valid only until this call returns
   * @return the answer for the client
   */
  Bytes query(Bytes query, State state);

  /**
   * Declares which keys a command may use, so that slow commands which do not conflict can run in
   * parallel, each on a thread of its own. The results and the state are always the same as if the
   * commands had run one by one. A command that uses a key outside its footprint is stopped by an
   * exception and run again alone. If this method throws, the command also runs alone.
   *
   * <p>If a command's footprint is wrong, or a limit postpones the command, later commands may
   * first run on a state that lacks its writes. The outcome of such a run is discarded, but the
   * service must still terminate on that state.
   *
   * @param command what the client submitted, which may be any bytes
   * @return by default, {@link Footprint#everything()}
   */
  default Footprint footprint(Bytes command) {
    return Footprint.everything();
  }
}
