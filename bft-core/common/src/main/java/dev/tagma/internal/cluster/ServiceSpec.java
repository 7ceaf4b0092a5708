package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * The service that a cluster runs.
 *
 * @param name a built-in service's name, or a class name
 * @param jar the hash of the jar that holds the class, or empty if the class is on the class path
 */
public record ServiceSpec(String name, Optional<Digest> jar) implements Encodable {
  public static final List<String> BUILT_IN = List.of("kv", "fs", "null");

  /**
   * The class names that a configuration may hold. The ranges are fixed, and take in every letter
   * and digit of any Unicode version, but nothing that YAML or a terminal treats as space or
   * control. A pattern with {@code \p{L}} would give different answers on different JDKs.
   */
  private static final Pattern CLASS_NAME = Pattern.compile(
      "(?![0-9.])[A-Za-z0-9_$.\\x{aa}-\\x{167f}\\x{1681}-\\x{1fff}\\x{2070}-\\x{2fff}\\x{3001}-\\x{d7ff}"
          + "\\x{f900}-\\x{fefe}\\x{ff00}-\\x{fffc}\\x{10000}-\\x{dffff}]{1,1000}");

  private static final Pattern VERSION_1_CLASS_NAME =
      Pattern.compile("[\\p{L}_$][\\p{L}\\p{N}_$.]{0,999}");

  /**
   * Parses a service's name that a user has typed: a built-in service in any letter case, or a
   * class name.
   */
  public static String parseName(String typed) {
    String lowerCase = typed.toLowerCase(Locale.ROOT);
    if (BUILT_IN.contains(lowerCase)) {
      return lowerCase;
    }
    if (!CLASS_NAME.matcher(typed).matches()) {
      throw new ConfigException("'%s' is neither a class name nor a built-in service (%s)"
          .formatted(Text.printable(typed), String.join(", ", BUILT_IN)));
    }
    return typed;
  }

  /** Returns the hash by which a configuration pins a jar. */
  public static Digest hashOf(Path jar) {
    try {
      return Digest.of(Files.readAllBytes(jar));
    } catch (IOException e) {
      throw ConfigException.unreadable(jar, e);
    }
  }

  public static ServiceSpec read(Decoder in, ExecutionRules rules) {
    ServiceSpec spec = new ServiceSpec(in.text(4000), in.optional(Digest::read));
    MalformedException.require(
        (rules.checksNamesByFixedRanges() ? CLASS_NAME : VERSION_1_CLASS_NAME)
            .matcher(spec.name)
            .matches(),
        "a service's name is not valid");
    return spec;
  }

  @Override
  public void writeTo(Encoder out) {
    out.text(name).optional(jar);
  }
}
