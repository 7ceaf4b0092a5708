package dev.tagma;

/**
 * The code that Tagma replicates. Every replica runs the same commands in the same order, and Tagma
 * stores the state that they write.
 *
 * <p><b>A service must be deterministic.</b> Its results, writes and exceptions may depend only on
 * its arguments. It must not keep state in fields, read a clock, a file or the network, make its
 * own random numbers, or depend on identity hash codes or the default locale. Use
 * {@link State#time()} and {@link Transaction#random()} instead. A command may be run again when a
 * replica restarts, so it must have no effect outside its transaction. Calls may come from any
 * thread, and a query may run at the same time as a command. The order in which {@code Set.of} and
 * {@code Map.of} iterate differs between JVMs, so it must decide neither a result nor how long a
 * loop runs.
 *
 * <p>An exception discards the request's writes, and fails it with the same error on every replica.
 * The caller sees the exception's class, and its message unless the JVM or the JDK wrote it, since
 * those differ between replicas. A call that uses up its budget of steps, depth, allocation or
 * reads fails in the same way, and cannot catch that. One that passes the time limit, or ends in an
 * error of the JVM such as {@link OutOfMemoryError}, fails once all replicas have agreed to abort
 * it.
 *
 * <p>A command, a query and a result may each have up to 4 MiB. A class that is named in a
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
   * Says which keys a command may use, so that slow commands which do not conflict run at the same
   * time, each on a thread of its own. Results and state are always those of running the commands
   * one by one. A command that strays from its footprint is stopped by an exception and run again
   * alone, and if this method throws, the command runs alone too.
   *
   * <p>If a footprint is wrong, or a limit puts a command off, later commands may first run on a
   * state that lacks its writes. Such a run is thrown away, but it must end like any other.
   *
   * @param command what the client submitted, which may be any bytes
   * @return by default, {@link Footprint#everything()}
   */
  default Footprint footprint(Bytes command) {
    return Footprint.everything();
  }
}
