package dev.tagma.internal.sim.script;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.RetiredReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.network.Packet;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * A test's control over the simulated network. It drops the messages that match its rules, and
 * records every message that is sent.
 *
 * <p>Rules and queries select messages by a <i>route</i>. For example, {@code "01>2"} means from
 * replica 0 or 1 to replica 2. In a route, {@code c} is any client, {@code r} is any replica that
 * is not a member, such as a retiring one, and {@code *} is any replica, member or not.
 */
public final class ScriptedNetwork {
  /**
   * A recorded message.
   *
   * @param parts the message and those that it contains, such as the votes in a MinBFT bundle
   */
  private record SentMessage(String from, String to, Object message, List<Object> parts) {
    boolean isOnRoute(String route) {
      int arrow = route.indexOf('>');
      return isAmong(from, route.substring(0, arrow)) && isAmong(to, route.substring(arrow + 1));
    }

    private static boolean isAmong(String participant, String participants) {
      return participants.contains(participant)
          || (participants.contains("*") && !participant.equals("c"));
    }
  }

  private final Simulation sim;
  private final List<Predicate<SentMessage>> rules = new ArrayList<>();
  private final List<SentMessage> recorded = new ArrayList<>();

  public ScriptedNetwork(Simulation sim) {
    this.sim = sim;
    sim.network().setPacketFilter(this::passes);
  }

  /**
   * Drops the messages on a route from now on. If {@code kinds} are given, it drops only the
   * messages of those kinds, and the bundles that contain such a message.
   */
  public ScriptedNetwork drop(String route, Class<?>... kinds) {
    rules.add(packet -> packet.isOnRoute(route)
        && (kinds.length == 0
            || packet.parts().stream()
                .anyMatch(part -> Stream.of(kinds).anyMatch(kind -> kind.isInstance(part)))));
    return this;
  }

  /** Drops the messages on a route from now on, except those of one kind. */
  public ScriptedNetwork dropAllBut(String route, Class<?> kind) {
    rules.add(packet -> packet.isOnRoute(route) && !kind.isInstance(packet.message()));
    return this;
  }

  /** Removes all rules, and any other filter that was set on the network. */
  public ScriptedNetwork heal() {
    rules.clear();
    sim.network().setPacketFilter(this::passes);
    return this;
  }

  /**
   * Returns the distinct messages of one kind that were sent on a route, whether or not they
   * arrived. It includes messages inside bundles.
   */
  public <T> List<T> sent(String route, Class<T> kind) {
    return recorded.stream()
        .filter(packet -> packet.isOnRoute(route))
        .flatMap(each -> each.parts().stream())
        .filter(kind::isInstance)
        .map(kind::cast)
        .distinct()
        .toList();
  }

  /** Returns all messages that were sent on a route, including repeats. */
  public List<Object> all(String route) {
    return recorded.stream()
        .filter(packet -> packet.isOnRoute(route))
        .map(SentMessage::message)
        .toList();
  }

  /** Clears the record of sent messages. The rules stay. */
  public void clearRecorded() {
    recorded.clear();
  }

  public <T> T last(String route, Class<T> kind) {
    List<T> all = sent(route, kind);
    assertThat(all).as("%s on %s", kind.getSimpleName(), route).isNotEmpty();
    return all.get(all.size() - 1);
  }

  public Object decode(Principal from, Principal to, byte[] bytes) {
    return Packet.decode(sim.kit(sim.cluster().protocol()), from, to, bytes);
  }

  /**
   * Records a message, which it decodes by the latest epoch's protocol, and returns whether the
   * rules let it through.
   */
  public boolean passes(Principal from, Principal to, byte[] bytes) {
    return passes(sim.kit(sim.cluster().protocol()), from, to, bytes);
  }

  private boolean passes(Packet packet) {
    return passes(
        sim.kit(packet.from().cluster().protocol()),
        packet.from().principal(),
        packet.to().principal(),
        packet.message());
  }

  private boolean passes(ProtocolKit kit, Principal from, Principal to, byte[] bytes) {
    Encodable message = Packet.decode(kit, from, to, bytes);
    List<Object> parts = Stream.<Object>concat(Stream.of(message), kit.contents(message).stream())
        .toList();
    return passes(new SentMessage(name(from), name(to), message, parts));
  }

  private boolean passes(SentMessage sent) {
    recorded.add(sent);
    return rules.stream().noneMatch(rule -> rule.test(sent));
  }

  private static String name(Principal participant) {
    if (participant instanceof ReplicaId replica) {
      return Integer.toString(replica.index());
    }
    return participant instanceof RetiredReplicaId ? "r" : "c";
  }
}
