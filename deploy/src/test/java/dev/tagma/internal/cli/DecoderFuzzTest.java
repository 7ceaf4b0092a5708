package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaMethod;
import com.tngtech.archunit.core.domain.JavaModifier;
import dev.tagma.Caller;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.kv.redis.Verb;
import dev.tagma.internal.sim.SimKeys;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Fuzzes every static method that takes a {@link Decoder}, so a new one is covered from its birth.
 * It needs no samples: it keeps each input that ends in a new way, and mutates it near its end.
 */
class DecoderFuzzTest {
  private static final int ROUNDS = 10 * Integer.getInteger("tagma.seeds", 100);

  /** Zeros follow each input, so that it seldom just ends early. */
  private static final int INPUT_BYTES = 2048;

  private static final Map<Class<?>, Object> CONTEXT = Map.of(
      Shape.class,
      new Shape(1, 2, 4096),
      Cluster.class,
      new SimKeys(ProtocolKind.MINBFT, 1, 0, Cadence.DEFAULT, UsigForm.HMAC).cluster(),
      String.class,
      "tagma");

  private static final List<byte[]> NAMES = Stream.of(
          ProtocolKind.class,
          UsigForm.class,
          UsigBackend.class,
          Caller.Role.class,
          FileKind.class,
          Verb.class)
      .flatMap(type -> Stream.of(type.getEnumConstants()))
      .map(Object::toString)
      .flatMap(name -> Stream.of(name, name.toLowerCase(Locale.ROOT)))
      .map(name -> new Encoder().text(name).toArray())
      .toList();

  private final Random random = new Random(1);

  static Stream<Named<Method>> decoders() {
    return ArchitectureTest.TAGMA.stream()
        .flatMap(type -> type.getMethods().stream())
        .filter(method -> method.getModifiers().contains(JavaModifier.STATIC)
            && !method.getModifiers().contains(JavaModifier.PRIVATE))
        .filter(method -> method.getRawParameterTypes().stream()
            .anyMatch(type -> type.isEquivalentTo(Decoder.class)))
        .map(JavaMethod::reflect)
        .filter(method -> Stream.of(method.getParameterTypes())
            .allMatch(
                type -> type == Decoder.class || type == int.class || CONTEXT.containsKey(type)))
        .sorted(Comparator.comparing(Method::toString))
        .map(method ->
            Named.of(method.getDeclaringClass().getName() + "." + method.getName(), method));
  }

  @ParameterizedTest
  @MethodSource("decoders")
  void anyInputIsMalformedOrHasOneEncoding(Method decoder) throws IllegalAccessException {
    decoder.setAccessible(true);
    List<byte[]> corpus = new ArrayList<>(List.of(new byte[0]));
    Set<Object> endings = new HashSet<>();
    for (int round = 0; round < ROUNDS; round++) {
      int among = random.nextBoolean() ? corpus.size() : Math.min(3, corpus.size());
      byte[] input = mutate(corpus.get(corpus.size() - 1 - random.nextInt(among)));
      Decoder in = new Decoder(input);
      if (endings.add(List.of(ending(decoder, in, input), in.position()))) {
        corpus.add(Arrays.copyOf(input, in.position()));
      }
    }
  }

  private Object ending(Method decoder, Decoder in, byte[] input) throws IllegalAccessException {
    Object[] arguments = Stream.of(decoder.getParameterTypes())
        .map(type -> type == Decoder.class ? in : CONTEXT.getOrDefault(type, random.nextInt(16)))
        .toArray();
    Supplier<String> read = () -> HexFormat.of().formatHex(input, 0, in.position());
    try {
      Object value = decoder.invoke(null, arguments);
      if (value instanceof Encodable again) {
        assertThat(HexFormat.of().formatHex(again.encode()))
            .as("%s", value.getClass())
            .endsWith(read.get());
      }
      return value == null ? "" : value.getClass().getName();
    } catch (InvocationTargetException e) {
      if (e.getCause() instanceof MalformedException refusal) {
        return refusal.getMessage().replaceAll("[0-9]+|'.*'", "");
      }
      throw new AssertionError("on " + read.get(), e.getCause());
    }
  }

  private byte[] mutate(byte[] parent) {
    int back = random.nextInt(1 + Math.min(parent.length, random.nextInt(3) > 0 ? 2 : INPUT_BYTES));
    int at = parent.length - back;
    Encoder out = new Encoder().raw(Arrays.copyOf(parent, at));
    switch (random.nextInt(8)) {
      case 0 -> out.raw(NAMES.get(random.nextInt(NAMES.size())));
      case 1 -> out.number((1L << random.nextInt(62)) - random.nextInt(2));
      case 2 -> out.tag(random.nextInt(256));
      case 3, 4 -> out.tag(random.nextInt(24));
      case 5 -> out.text("a");
      default -> out.tag(1 + random.nextInt(3));
    }
    out.raw(Arrays.copyOfRange(parent, Math.min(parent.length, at + 1), parent.length));
    return Arrays.copyOf(out.toArray(), INPUT_BYTES);
  }
}
