//! Detects disclaimers: English or Chinese prose indicating that the adjacent JSON may not be the answer.
//!
//! The patterns are deliberately broad: a false positive costs one retry, and a false negative accepts a wrong value.

use std::sync::LazyLock;

use regex::Regex;

/// Refusals, missing input, samples, drafts and retractions. `_` stands for an apostrophe.
const ENGLISH_DISCLAIMER: &str = r"can ?not|can_t|unable|not able|could ?n(?:o|_)t|won_t|will not|refuse|declin(?:e|ing)
    |impossible|not possible|no way|unfortunately|regret|afraid|as an ai|not (?:allowed|permitted)|apolog(?:y|ies|i[sz]e)|sorry
    |(?:do|does|did|have|has)(?: not|n_t) (?:\w+ )?(?:know|have|say|said|see|find|found|understand|tell|told|give|given|name|named
        |specif\w+|provid\w+|mention\w*|includ\w+|contain|state|indicate|appear|exist|support|recogni[sz]e)
    |(?:not|n_t|never) (?:been )?(?:sure|certain|clear|enough|real|actual|known|found|given|named|stated|specified|provided|mentioned
        |available|correct|right|valid|final|verified|confirmed|accurate|the answer|an answer|my answer|your)
    |no (?:\w+ ){1,2}(?:(?:was|were|is|are) )?(?:given|provided|specified|mentioned|stated|named|available)
    |no (?:information|idea|data|access|such)|un(?:sure|certain|clear|known|specified|available|verified)|ambiguous|insufficient
    |lack(?:s|ing)?|missing|without (?:a|an|the|more|any|knowing)|i(?:_d| would| will|_ll| still| first)? need|need(?:s|ed)? (?:more|to know)
    |(?:please|could you|can you|once you|if you|when you|after you) (?:\w+ )?(?:provide|specify|tell|clarify|give|name|share|send|supply|confirm|had|meant?)
    |(?:do|did) you (?:mean|want)|examples?|samples?|e\.g|for instance|for reference|such as|templates?|placeholders?|dummy|mock|fake|stub|demo
    |demonstrat\w+|fiction\w+|fictitious|hypothetical\w*|imagin\w+|illustrat\w+|made[- ]up|make up|invent(?:ed)?|fabricat\w+|arbitrary|random
    |guess\w*|suppos(?:e|ing)|assum\w+|pretend|typical(?:ly)?|normally|usually|(?:would|might|could|may|_d) (?:then )?(?:be|look|return|reply|answer|respond|send|output|write|give)
    |(?:look|looks|looking|something|be) like|should look|drafts?|tentativ\w+|preliminary|first (?:idea|attempt|try|thought)|maybe|perhaps|possibly|probably
    |incorrect\w*|wrong|invalid|mistaken?|erroneous|outdated|obsolete|ignore|disregard|avoid|(?:do not|don_t|never) (?:use|send|return|write|trust|output|reply)
    |wait|actually|scratch that|second thought|never mind|replace|fill in|instead|correction|oops|i meant|counterexamples?";
const CHINESE_DISCLAIMER: &str = r"无法|無法|不能|没法|没办法|不便|拒绝|抱歉|对不起|對不起|不好意思|遗憾|不知道|不清楚|不[太很]?确定|不確定|不明确|未知|不详
    |(?:未|没有?|沒有?)(?:能|有效)?(?:提供|提到|提及|给出|给我|说明|指定|指明|告诉|找到|查到|包含|足够|权限)|找不到|查不到|缺少|缺乏|不足|不够|需要(?:更多|知道|先|您|你)
    |请(?:先|您|你)?(?:提供|告诉|告知|说明|补充|确认|指定|明确)|请问|如果[您你](?:能)?(?:提供|告诉|指的|是指|说的)|是指哪|哪个|哪座|哪一
    |示例|例子|样例|范例|範例|实例|举例|例如|比如|譬如|为例|模板|样本|示范|演示|示意|占位|仅供参考|供参考|虚构|编造|随便|随机|假设|假如|假定|猜|类似|像这样|大概|大致|也许|或许|可能|应该[是像]|会是|会像
    |草稿|初稿|初步|暂定|错误|錯誤|有误|不对|不正确|错了|错的|无效|反例|并非|不是(?:真|最终|答案)|不要|请勿|忽略|作废|等等[，,]|等一下|其实|替换|更正[：:]|应为|说错";

/// Negations, conditions and questions. They count only before a value; after one, they are usually polite phrases.
const ENGLISH_QUALIFIER: &str = r"no|not|none|nothing|never|neither|\w+n_t|cant|wont|dont|if|unless|defaults?";
const CHINESE_QUALIFIER: &str = r"[?？]|不了|没有|沒有|如果|假使|若是|默认|格式[是为為]|参考|(?:^|[ \n，。])例[：:]";
const POLITE_PHRASES: [&str; 3] = ["No problem", "no problem", "没有问题"];

/// A correction label permits an apology or a mention of the corrected issue: `Sorry, here is the corrected JSON`
/// introduces an answer.
const ENGLISH_CORRECTION: &str = "corrected|fixed|revised|updated";
const CHINESE_CORRECTION: &str = "更正|修正|改正|修改后|已修改|修复";
const ENGLISH_APOLOGY: &str = r"sorry|apolog\w+|mistake|missing|incorrect\w*|invalid|wrong";
const CHINESE_APOLOGY: &str = "抱歉|对不起|不好意思|错误|有误|缺少";

/// The last word of a short label that marks the following value as not the answer.
const ENGLISH_NON_ANSWER_LABEL: &str = r"errors?|warnings?|notes?|bad|input|request|query|question|before|previous(?:ly)?|old|original
    |(?:expected|required|desired|output|reply|response|target) (?:format|structure|shape)|^format|^structure|^shape|schema|usage|syntax|expected(?: output)?
    |thoughts?|thinking|thinking process|reasoning|^analysis|scratchpad|attempt|idea|option|alternatives?|candidate|defaults?|todo
    |sources?|references?|citations?|footnotes?|metadata|debug|logs?|exceptions?|issues?|problems?|skipped|rejected|excluded|removed
    |(?:the|this) (?:format|structure|shape)(?: is)?|(?:previous|earlier|old|bad|rejected|expected|failed) (?:answer|output|json|reply|response|result)|cited|see also";
const CHINESE_NON_ANSWER_LABEL: &str = "警告|注意|备注|注释|脚注|输入|请求|问题|原始|之前|修改前|^(?:输出|回复|返回)?格式(?:如下)?|思考|思路|思考过程|^分析|推理|备选|默认|来源|参考|参考文献|参考资料|引用|异常|元数据";

/// Keywords of a line that introduces an answer.
const ENGLISH_ANSWER_LABEL: &str = "are|here|answer|results?|output|json|response|reply|list|array";
const CHINESE_ANSWER_LABEL: &str = "结果|答案|输出|回答|回复|如下|列表";

/// Compiles the alternation of `english` and `chinese`, followed by `suffix`. Strips line breaks and indentation.
fn compile_pattern(english: &str, chinese: &str, suffix: &str) -> Regex {
    let join_lines = |pattern: &str| pattern.lines().map(str::trim_start).collect::<String>();
    let english = join_lines(english).replace('_', "(?:'|(?u-i:’))");
    Regex::new(&format!(r"(?:(?i-u:\b(?:{english})\b)|{}){suffix}", join_lines(chinese)))
        .expect("the pattern is a tested constant")
}

/// Whether the prose `before` or `after` a value indicates that the value may not be the answer.
pub(super) fn has_disclaimer(before: &str, after: &str) -> bool {
    static DISCLAIMER: LazyLock<Regex> = LazyLock::new(|| compile_pattern(ENGLISH_DISCLAIMER, CHINESE_DISCLAIMER, ""));
    static QUALIFIER: LazyLock<Regex> = LazyLock::new(|| compile_pattern(ENGLISH_QUALIFIER, CHINESE_QUALIFIER, ""));
    static CORRECTION: LazyLock<Regex> = LazyLock::new(|| compile_pattern(ENGLISH_CORRECTION, CHINESE_CORRECTION, ""));
    static APOLOGY: LazyLock<Regex> = LazyLock::new(|| compile_pattern(ENGLISH_APOLOGY, CHINESE_APOLOGY, "$"));
    static NON_ANSWER_LABEL: LazyLock<Regex> = LazyLock::new(|| {
        compile_pattern(ENGLISH_NON_ANSWER_LABEL, CHINESE_NON_ANSWER_LABEL, r"(?: ?#?[0-9]+| [A-Z])?$")
    });
    let label = get_last_clause(before);
    let is_short_label = label.split(' ').count() <= 3 && label.len() <= 32;
    let matches_disclaimer = |prose: &str, allows_apology: &dyn Fn() -> bool| {
        DISCLAIMER.find_iter(prose).any(|matched| {
            !(is_in_host_name(prose, matched.range()) || allows_apology() && APOLOGY.is_match(matched.as_str()))
        })
    };
    let is_correction = || CORRECTION.is_match(label) && !DISCLAIMER.is_match(label);
    let is_polite_phrase = |start: usize| POLITE_PHRASES.iter().any(|phrase| before[start..].starts_with(phrase));
    matches_disclaimer(before, &is_correction)
        || QUALIFIER.find_iter(before).any(|matched| !is_polite_phrase(matched.start())) && !is_correction()
        || matches_disclaimer(after, &|| false)
        || is_short_label && NON_ANSWER_LABEL.is_match(label)
}

/// Whether the prose `before` a value is empty, or presents the value as the answer.
pub(super) fn introduces_answer(before: &str) -> bool {
    static ANSWER_LABEL: LazyLock<Regex> =
        LazyLock::new(|| compile_pattern(ENGLISH_ANSWER_LABEL, CHINESE_ANSWER_LABEL, ""));
    let before = before.trim();
    before.is_empty()
        || before.lines().next_back().is_some_and(|line| line.starts_with("```"))
        || !before.ends_with(['.', '。']) && ANSWER_LABEL.is_match(get_last_clause(before))
}

/// Whether `span` is a label of a host name, as in `example.com`.
fn is_in_host_name(prose: &str, span: std::ops::Range<usize>) -> bool {
    prose[span.end..].strip_prefix('.').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase()))
}

/// Returns the last clause of `prose`, without Markdown, a code fence or a colon.
fn get_last_clause(prose: &str) -> &str {
    let is_markup = |c: char| c.is_whitespace() || "#*_`>-+•:：.。!！[]【】".contains(c);
    let prose = &prose[prose.ceil_char_boundary(prose.len().saturating_sub(200))..];
    let without_language = prose.trim_end().trim_end_matches(|c: char| c.is_ascii_alphanumeric());
    let prose = if without_language.ends_with("```") { without_language } else { prose };
    let clause = prose.trim_end_matches(is_markup).rsplit(['\n', '.', ',', '!', '。', '，', '！']).next();
    clause.unwrap_or_default().trim_start_matches(is_markup)
}
