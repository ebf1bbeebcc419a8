"""What the bot's store may use to share memory's database.

Its tables may cascade from these, and it may select from them. Only memory writes to them.
"""

from memory.erasure.ledger import request_scrub as request_scrub
from memory.issues import has_open_issue as has_open_issue
from memory.scope import CustomerWrite as CustomerWrite
from memory.scope import set_staff_access as set_staff_access
from memory.store import Database as Database
from memory.store.rows import has_changes as has_changes
from memory.store.rows import take_changes as take_changes
from memory.store.tables import UtcDateTime as UtcDateTime
from memory.store.tables import citations as citations
from memory.store.tables import customers as customers
from memory.store.tables import issue_links as issue_links
from memory.store.tables import issues as issues
from memory.store.tables import messages as messages
from memory.store.tables import new_key as new_key
from memory.store.tables import notes as notes
from memory.store.tables import procedures as procedures
from memory.store.tables import promises as promises
from memory.store.tables import tickets as tickets
from memory.store.tables import tool_results as tool_results
from memory.store.tickets import shown_by as shown_by
