from pydantic import SecretStr

from benchmarks.judgment import evaluate
from tests.support.claude import FakeClaude
from tests.support.claude_replies import structured


async def test_the_evaluation_tells_a_good_reading_from_a_bad_one():
    def read(request):
        value = "Windows" if "Windows here" in request.text else "nothing"
        return structured(facts=[{"message": n, "key": "os", "value": value} for n in range(6)])

    async with FakeClaude.start() as claude:
        claude.answers.default = "Which identity provider is it? Are you still on Postgres 16?"
        claude.extractions.default = read
        failed, repeated = await evaluate(
            {
                "anthropic_api_key": SecretStr(claude.api_key),
                "anthropic_base_url": claude.url,
                "casekeep_model": "claude-sonnet-5-6",
            }
        )
    assert failed == ["a_change_supersedes", "a_second_role_is_added", "a_staff_correction_stands"]
    assert repeated == 1
