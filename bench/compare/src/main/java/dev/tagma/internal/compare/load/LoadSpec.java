package dev.tagma.internal.compare.load;

import java.util.List;

/**
 * What a {@link LoadMain} is to do. It is passed as that program's arguments.
 *
 * @param clients how many clients there are, each with its own connections
 * @param window how many calls each client keeps outstanding
 * @param keys how many keys the calls choose from, if they have keys
 */
public record LoadSpec(Kind kind, int clients, int window, int keys) {
  /** The calls, and the system that they go to. */
  public enum Kind {
    TAGMA_EMPTY,
    TAGMA_WRITES,
    TAGMA_YCSB_A,
    TAGMA_QUEUE,
    /** Like {@link #TAGMA_QUEUE}, with keys that lie after all of that queue's. */
    TAGMA_OTHER_QUEUE,
    ETCD_WRITES,
    BFT_SMART_EMPTY,
    /** Requests with the size of a write's key and value. */
    BFT_SMART_WRITES
  }

  public List<String> arguments() {
    return List.of(
        kind.name(), Integer.toString(clients), Integer.toString(window), Integer.toString(keys));
  }

  static LoadSpec parse(List<String> arguments) {
    return new LoadSpec(
        Kind.valueOf(arguments.get(0)),
        Integer.parseInt(arguments.get(1)),
        Integer.parseInt(arguments.get(2)),
        Integer.parseInt(arguments.get(3)));
  }
}
