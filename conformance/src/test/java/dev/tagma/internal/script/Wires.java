package dev.tagma.internal.script;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.sim.ProtocolKit;
import dev.tagma.internal.sim.SimNetwork;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * A script's hold on the network: it drops what rules name, and records all that was sent. A route
 * is written {@code "01>2"}: from replica 0 or 1, to replica 2. {@code *} is any replica, and
 * {@code c} any client.
 */
public final class Wires implements SimNetwork.Filter {
  private record Post(String from, String to, Object message) {
    boolean takes(String route) {
      int arrow = route.indexOf('>');
      return isAmong(from, route.substring(0, arrow)) && isAmong(to, route.substring(arrow + 1));
    }

    /** Returns the message, and the headers in it. */
    Stream<Object> parts() {
      return Stream.concat(
          Stream.of(message),
          message instanceof Certified certified
              ? certified.bundle().headers().stream()
              : Stream.empty());
    }

    private static boolean isAmong(String party, String parties) {
      return parties.contains(party) || (parties.contains("*") && !party.equals("c"));
    }
  }

  private final SimNetwork network;
  private final ProtocolKit kit;
  private final List<Predicate<Post>> rules = new ArrayList<>();
  private final List<Post> posts = new ArrayList<>();

  public Wires(SimNetwork network, ProtocolKit kit) {
    this.kit = kit;
    this.network = network;
    network.setFilter(this);
  }

  /** From now on drops what takes a route: all of it, or the messages and headers of some kinds. */
  public Wires drop(String route, Class<?>... kinds) {
    rules.add(post -> post.takes(route)
        && (kinds.length == 0
            || post.parts()
                .anyMatch(part -> Stream.of(kinds).anyMatch(kind -> kind.isInstance(part)))));
    return this;
  }

  /** From now on drops all that takes a route, but for one kind. */
  public Wires dropAllBut(String route, Class<?> kind) {
    rules.add(post -> post.takes(route) && !kind.isInstance(post.message()));
    return this;
  }

  public Wires heal() {
    rules.clear();
    network.setFilter(this);
    return this;
  }

  /**
   * Returns the messages or headers of a kind that were sent on a route, whether they arrived or
   * not.
   */
  public <T> List<T> sent(String route, Class<T> kind) {
    return posts.stream()
        .filter(post -> post.takes(route))
        .flatMap(Post::parts)
        .filter(kind::isInstance)
        .map(kind::cast)
        .distinct()
        .toList();
  }

  /** Forgets what was sent so far. */
  public void forget() {
    posts.clear();
  }

  public <T> T last(String route, Class<T> kind) {
    List<T> all = sent(route, kind);
    assertThat(all).as("%s on %s", kind.getSimpleName(), route).isNotEmpty();
    return all.get(all.size() - 1);
  }

  @Override
  public boolean passes(Principal from, Principal to, byte[] bytes) {
    Post post = new Post(name(from), name(to), decode(from, to, bytes));
    posts.add(post);
    return rules.stream().noneMatch(rule -> rule.test(post));
  }

  public Object decode(Principal from, Principal to, byte[] bytes) {
    Decoder in = new Decoder(bytes);
    if (from instanceof ClientId || to instanceof ClientId) {
      return from instanceof ClientId ? ToReplica.read(in) : ToClient.read(in);
    }
    int tag = in.tag();
    return tag == PeerMessage.PROTOCOL ? kit.read(in) : PeerMessage.read(tag, in);
  }

  private static String name(Principal party) {
    return party instanceof ReplicaId replica ? Integer.toString(replica.index()) : "c";
  }
}
