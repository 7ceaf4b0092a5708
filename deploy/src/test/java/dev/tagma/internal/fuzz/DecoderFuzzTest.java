package dev.tagma.internal.fuzz;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaMethod;
import com.tngtech.archunit.core.domain.JavaModifier;
import dev.tagma.Caller;
import dev.tagma.internal.architecture.ArchitectureTest;
import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.files.FileKind;
import dev.tagma.internal.kv.redis.RedisVerb;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.testing.FuzzTestBase;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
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
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Fuzzes the non-private static methods that take a {@link Decoder}. It finds them by reflection,
 * so a new decoding method is covered automatically. The test fails for a method with another
 * parameter that is no {@code int} and has no entry in {@link #ARGUMENTS_BY_TYPE}.
 *
 * <p>The seeded search needs no sample inputs. It keeps each input that gives a new outcome or
 * stops at a new position, and mutates the kept inputs, mostly near their end.
 */
class DecoderFuzzTest extends FuzzTestBase {
  private static final int ROUNDS = 10 * Integer.getInteger("tagma.seeds", 100);

  /**
   * The length to which each input is padded with zeros, so that decoding seldom fails merely
   * because the input ends early.
   */
  private static final int INPUT_BYTES = 2048;

  /**
   * The values for a decoding method's other parameters, by type. An {@code int} parameter gets a
   * value below {@link #INT_ARGUMENTS}.
   */
  private static final Map<Class<?>, Object> ARGUMENTS_BY_TYPE = Map.of(
      CodeParameters.class,
      new CodeParameters(1, 2, 4096),
      ExecutionRules.class,
      ExecutionRules.LATEST,
      ClusterConfig.class,
      new SimKeys(ProtocolKind.MINBFT, 1, 0, CheckpointInterval.DEFAULT, UsigForm.HMAC).cluster(),
      Class.class,
      AdminMessage.class,
      String.class,
      "tagma");

  /**
   * The encoded names of enum constants that are stored as text. Random mutation would hardly ever
   * spell one.
   */
  private static final List<byte[]> ENCODED_ENUM_NAMES = Stream.of(
          ProtocolKind.class,
          UsigForm.class,
          UsigBackend.class,
          Caller.Role.class,
          FileKind.class,
          RedisVerb.class)
      .flatMap(type -> Stream.of(type.getEnumConstants()))
      .map(Object::toString)
      .flatMap(name -> Stream.of(name, name.toLowerCase(Locale.ROOT)))
      .map(name -> new Encoder().text(name).toArray())
      .toList();

  private static final int INT_ARGUMENTS = 16;

  /**
   * The bytes at the start of an input of {@link #check}: two that choose the decoding method, and
   * one that gives its {@code int} parameters their value.
   */
  private static final int HEADER_BYTES = 3;

  private static final List<Method> DECODERS = ArchitectureTest.TAGMA.stream()
      .flatMap(type -> type.getMethods().stream())
      .filter(method -> method.getModifiers().contains(JavaModifier.STATIC)
          && !method.getModifiers().contains(JavaModifier.PRIVATE))
      .filter(method -> method.getRawParameterTypes().stream()
          .anyMatch(type -> type.isEquivalentTo(Decoder.class)))
      .map(JavaMethod::reflect)
      .sorted(Comparator.comparing(Method::toString))
      .toList();

  private final Random random = new Random(1);

  static Stream<Named<Method>> decoders() {
    return DECODERS.stream()
        .map(method ->
            Named.of(method.getDeclaringClass().getName() + "." + method.getName(), method));
  }

  /** Returns one input for each decoding method: its header, and zeros. */
  @Override
  protected List<byte[]> samples() {
    return IntStream.range(0, DECODERS.size())
        .mapToObj(index -> ByteBuffer.allocate(64).putChar((char) index).array())
        .toList();
  }

  @Override
  protected void check(byte[] input) throws IllegalAccessException {
    if (input.length >= HEADER_BYTES) {
      ByteBuffer header = ByteBuffer.wrap(input);
      Method decoder = DECODERS.get(header.getChar() % DECODERS.size());
      byte[] body = Arrays.copyOfRange(input, HEADER_BYTES, input.length);
      decodeAndClassify(
          decoder, Math.floorMod(header.get(), INT_ARGUMENTS), new Decoder(body), body);
    }
  }

  @ParameterizedTest
  @MethodSource("decoders")
  void anyInputIsMalformedOrHasOneEncoding(Method decoder) throws IllegalAccessException {
    List<byte[]> corpus = new ArrayList<>(List.of(new byte[0]));
    Set<Object> seenOutcomes = new HashSet<>();
    for (int round = 0; round < ROUNDS; round++) {
      // Half of the time, the parent is one of the three newest inputs.
      int candidates = random.nextBoolean() ? corpus.size() : Math.min(3, corpus.size());
      byte[] input = mutate(corpus.get(corpus.size() - 1 - random.nextInt(candidates)));
      Decoder in = new Decoder(input);
      Object outcome = decodeAndClassify(decoder, random.nextInt(INT_ARGUMENTS), in, input);
      if (seenOutcomes.add(List.of(outcome, in.position()))) {
        corpus.add(Arrays.copyOf(input, in.position()));
      }
    }
  }

  /**
   * Runs a decoding method, and returns its outcome: the class of the decoded value, or the message
   * of the {@link MalformedException} without numbers and quoted text. It fails on any other
   * exception, and if encoding the value again does not end with the bytes that were read.
   */
  private static Object decodeAndClassify(Method decoder, int intArgument, Decoder in, byte[] input)
      throws IllegalAccessException {
    decoder.setAccessible(true);
    Object[] arguments = Stream.of(decoder.getParameterTypes())
        .map(type -> type == Decoder.class
            ? in
            : type == int.class
                ? intArgument
                : requireNonNull(
                    ARGUMENTS_BY_TYPE.get(type),
                    () -> "add a " + type + " to ARGUMENTS_BY_TYPE, for " + decoder))
        .toArray();
    Supplier<String> consumedHex = () -> HexFormat.of().formatHex(input, 0, in.position());
    try {
      Object value = decoder.invoke(null, arguments);
      if (value instanceof Encodable encodable) {
        assertThat(HexFormat.of().formatHex(encodable.encode()))
            .as("%s", value.getClass())
            .endsWith(consumedHex.get());
      }
      return value == null ? "" : value.getClass().getName();
    } catch (InvocationTargetException e) {
      if (e.getCause() instanceof MalformedException malformed) {
        return malformed.getMessage().replaceAll("[0-9]+|'.*'", "");
      }
      throw new AssertionError(decoder + " on " + consumedHex.get(), e.getCause());
    }
  }

  /**
   * Returns a padded copy of an input in which a random name, number, tag or text replaces one byte
   * or is appended.
   */
  private byte[] mutate(byte[] parent) {
    int bytesFromEnd =
        random.nextInt(1 + Math.min(parent.length, random.nextInt(3) > 0 ? 2 : INPUT_BYTES));
    int at = parent.length - bytesFromEnd;
    Encoder out = new Encoder().raw(Arrays.copyOf(parent, at));
    switch (random.nextInt(8)) {
      case 0 -> out.raw(ENCODED_ENUM_NAMES.get(random.nextInt(ENCODED_ENUM_NAMES.size())));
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
