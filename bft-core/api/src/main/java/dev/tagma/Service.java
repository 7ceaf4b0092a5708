package dev.tagma;

/**
 * The code that Tagma replicates. Every replica that runs the service runs the same commands in the
 * same order, and Tagma stores the state that they write.
 *
 * <p><b>A service must be deterministic.</b> Its results, writes and exceptions may depend only on
 * its arguments. It must not keep state in fields, read a clock, a file or the network, make its
 * own random numbers, or depend on identity hash codes or the default locale. Use
 * {@link State#time()} and {@link Transaction#random()} instead. The iteration order of
 * {@code Set.of} and {@code Map.of} differs between JVMs, so neither a result nor the length of a
 * loop may depend on that order.
 *
 * <p>A replica may run a command again, for example when it restarts, so a command must have no
 * effect outside its transaction. Calls may come from any thread, and a query may run at the same
 * time as a command. Commands run at the same time as each other only if the service overrides
 * {@link #footprint}.
 *
 * <p>If the service throws an exception, the call's writes are discarded, and the call fails with
 * the same error on every replica. The client sees the exception's class. It also sees the first
 * 300 characters of the message, unless the JVM or the JDK may have written it, since their
 * messages can differ between replicas. A call that exceeds its budget of steps, depth, allocation
 * or reads fails in the same way, and the service cannot catch that failure. A command that exceeds
 * the time limit, or ends in an error of the JVM such as {@link OutOfMemoryError}, fails only once
 * the replicas have agreed to abort it. That takes all the replicas that run the service, or an
 * admin's approval.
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
   * Declares which keys a command may use, so that commands which do not conflict can run in
   * parallel on worker threads. A replica calls this only while commands take about 100
   * microseconds or more on average, since quicker ones gain nothing. The results and the state are
   * always the same as if the commands had run one by one. A command that uses a key outside its
   * footprint is run again alone, and so is one whose parallel run exceeds the time limit. If this
   * method throws, the command also runs alone.
   *
   * <p>A parallel run may see a state that lacks an earlier command's writes, for example if that
   * command's footprint was wrong. The outcome of such a run is discarded, but the service should
   * still terminate on that state, or execution may wait for the run until the time limit.
   *
   * @param command what the client submitted, which may be any bytes
   * @return by default, {@link Footprint#everything()}
   */
  default Footprint footprint(Bytes command) {
    return Footprint.everything();
  }
}
